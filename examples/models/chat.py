"""Compiles SmolLM2 as transformers exports it, and chats with it from a C++ program."""

import argparse
import subprocess

import torch
from compiling import add_quantize, build_program, compare, compile_entries, write_vocabulary
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
SLOTS, MAX_ANSWER, TOP_K = 2048, 200, 50
QUESTIONS = ["What is the capital of France?", "Name two things to see there."]


class NextToken(torch.nn.Module):
    """Samples a token. Only the last row of logits is used, so thunderc computes no other."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.cached = TorchExportableModuleWithStaticCache(model, 1, SLOTS)

    def forward(
        self, tokens: torch.Tensor, positions: torch.Tensor, temperature: torch.Tensor, top_p: torch.Tensor
    ) -> torch.Tensor:
        logits: torch.Tensor = self.cached(input_ids=tokens[None], cache_position=positions)
        best, candidates = logits[0, -1].topk(TOP_K)
        # At a temperature of 0, only the best has any chance.
        chances = ((best - best[0]) / temperature.clamp(min=1e-30)).softmax(0)
        chances = chances.masked_fill(chances.cumsum(0) - chances > top_p, 0)
        return candidates[torch.multinomial(chances, 1)]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", nargs="*", default=QUESTIONS)
    parser.add_argument("--temperature", type=float, default=0.7)
    parser.add_argument("--top-p", type=float, default=0.9)
    add_quantize(parser)
    options = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(NAME)
    model = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32).eval()
    model.generation_config.update(cache_implementation="static", use_cache=True)

    new = {0: torch.export.Dim("count", max=SLOTS - 1)}
    step = torch.export.export(
        NextToken(model),
        (torch.arange(3), torch.arange(3), torch.tensor(1.0), torch.tensor(1.0)),
        dynamic_shapes=(new, new, None, None),
    )
    library = compile_entries("chat", {"step": step}, options.quantize)
    program, vocabulary = build_program("chat.cpp", library), library.with_name("vocabulary.txt")
    write_vocabulary(tokenizer, vocabulary)
    lines = "".join(f"{question}\n" for question in options.questions)
    text = subprocess.check_output([program, vocabulary], input=lines, errors="replace")
    print(text, end="")

    model.generation_config.cache_implementation = None
    messages = []
    for question in options.questions:
        messages.append({"role": "user", "content": question})
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        tokens = model.generate(**prompt, max_new_tokens=MAX_ANSWER, do_sample=False)
        answer = tokenizer.decode(tokens[0, prompt["input_ids"].shape[1] :], skip_special_tokens=True)
        messages.append({"role": "assistant", "content": answer})
    compare(text, "".join(f"{each['content']}\n" for each in messages[1::2]), options.quantize)
    sampling = [str(program), str(vocabulary), str(options.temperature), str(options.top_p)]
    print(f"With a temperature of {options.temperature} and a top-p of {options.top_p}:", flush=True)
    subprocess.run(sampling, input=lines, text=True, check=True)
    print("To go on, type questions into:", *sampling)


if __name__ == "__main__":
    main()

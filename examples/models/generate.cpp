// Continues a text with GPT-2, always taking the likeliest token. gpt2.py makes
// the library and the vocabulary, and builds this.
//
//   generate vocabulary.txt "Once upon a time" 40

#include "vocabulary.h"

#include <thunderc/thunderc.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <numeric>
#include <vector>

namespace {
/// The library, with its cache.
class Model {
public:
  explicit Model(const thunderc_library &library)
      : library(library), layout(library.signature->arguments[3].as.tensor),
        cache(std::accumulate(layout.shape, layout.shape + layout.ndim,
                              size_t{1}, std::multiplies<>())),
        positions(layout.shape[4]) {
    std::iota(positions.begin(), positions.end(), 0);
    context.size = sizeof(context);
  }
  ~Model() { library.release(&logits, 1); }

  /// The likeliest token after these and all earlier ones, or -1 for an error.
  int64_t next(Tokens tokens) {
    auto count = static_cast<int64_t>(tokens.size());
    int64_t seen = past + count;
    if (count == 0 || seen >= layout.shape[4]) {
      std::cerr << "\nerror: the text is empty, or too long for the cache\n";
      return -1;
    }
    thunderc_value arguments[] = {
        integers(tokens.data(), &count), integers(&positions[past], &count),
        integers(positions.data(), &seen), tensor(layout, cache.data())};
    if (library.call(arguments, 4, &logits, 1, &context) != THUNDERC_OK) {
      std::cerr << "\nerror: " << context.message << '\n';
      return -1;
    }
    past = seen;
    const auto *first = static_cast<float *>(logits.as.tensor.data);
    return std::max_element(first, first + logits.as.tensor.shape[0]) - first;
  }

private:
  static thunderc_value tensor(const thunderc_tensor &layout, void *data) {
    thunderc_value value = {};
    value.kind = THUNDERC_TENSOR;
    value.as.tensor = layout;
    value.as.tensor.data = data;
    return value;
  }
  static thunderc_value integers(int64_t *data, const int64_t *count) {
    thunderc_tensor vector = {};
    vector.device.type = THUNDERC_DEVICE_CPU;
    vector.dtype = {THUNDERC_DTYPE_INT, 64, 1};
    vector.ndim = 1;
    vector.shape = count;
    return tensor(vector, data);
  }

  const thunderc_library &library;
  const thunderc_tensor &layout;
  std::vector<float> cache;
  Tokens positions;
  int64_t past = 0;
  /// The first call allocates it, and the others use it again.
  thunderc_value logits = {};
  thunderc_context context = {};
};
} // namespace

int main(int argc, char **argv) {
  if (argc != 4) {
    std::cerr << "usage: generate VOCABULARY PROMPT TOKENS\n";
    return 2;
  }
  std::ifstream file(argv[1]);
  const Vocabulary vocabulary(file);
  const thunderc_library *library = thunderc_get_library(THUNDERC_ABI_VERSION);
  if (!library || static_cast<int64_t>(vocabulary.texts.size()) !=
                      library->signature->results[0].as.tensor.shape[0]) {
    std::cerr << "error: " << argv[1] << " is not the library's vocabulary\n";
    return 1;
  }

  Model model(*library);
  Tokens tokens = vocabulary.encode(argv[2]);
  std::cout << argv[2];
  auto start = std::chrono::steady_clock::now();
  long count = 0, wanted = std::strtol(argv[3], nullptr, 10);
  for (bool ended = false; !ended && count < wanted; ++count) {
    int64_t token = model.next(tokens);
    if (token < 0)
      return 1;
    std::cout << vocabulary.texts[token] << std::flush;
    ended = vocabulary.texts[token] == "<|endoftext|>";
    tokens = {token};
  }
  std::chrono::duration<double> taken =
      std::chrono::steady_clock::now() - start;
  std::cout << '\n';
  std::cerr << count << " tokens in " << taken.count() << " s.\n";
  return 0;
}

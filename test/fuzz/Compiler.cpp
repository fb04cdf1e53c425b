//===- Compiler.cpp - Any input compiles, or is refused at a place --------===//

#include "Targets.h"

#include "thunderc/Driver/Driver.h"

#include "llvm/Support/Regex.h"
#include "llvm/Support/xxhash.h"

#include <archive.h>
#include <archive_entry.h>

using namespace thunderc;
using namespace thunderc::fuzz;
using llvm::StringRef;

static const Cpu &cpuNumbered(size_t number) {
  static const Cpu cpus[] = {cantFail(Cpu::create("x86-64-v3")),
                             cantFail(Cpu::create("znver5")),
                             cantFail(Cpu::create("x86-64-v2")),
                             cantFail(Cpu::create("", Architecture::AArch64))};
  return cpus[number % std::size(cpus)];
}

/// The output, or in `refusal` the first error.
static std::optional<std::string> compileChecked(StringRef trace,
                                                 const Cpu &cpu,
                                                 Options options,
                                                 std::string &refusal) {
  static const llvm::Regex fromVerifier("^'[a-z]+\\.[a-z_.]+' op ");
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(trace, "in"),
                             {});
  refusal.clear();
  options.diagnose = [&](const Diagnostic &diagnostic) {
    llvm::raw_null_ostream nowhere;
    diagnostic.print(nowhere, /*inColor=*/false);
    toJSON(diagnostic);
    if (diagnostic.severity != Diagnostic::Error)
      return;
    const std::string &message = diagnostic.message;
    // An error about a weights file names that file instead.
    expect(diagnostic.line > 0 || !mayBeText(trace) ||
               llvm::any_of(options.weights,
                            [&](const WeightFile &file) {
                              return StringRef(message).contains(file.path);
                            }),
           "an error has a place: " + message);
    expect(!fromVerifier.match(message) &&
               !StringRef(message).starts_with("internal error"),
           "an error is about the trace: " + message);
    if (refusal.empty())
      refusal = message;
  };
  std::optional<Compiled> compiled = compile(sources, cpu, options);
  expect(compiled.has_value() == refusal.empty(),
         "there is either an output or an error: " + refusal);
  if (!compiled)
    return std::nullopt;
  // MLIR prints IR in its generic form if that does not verify.
  expect(!StringRef(compiled->bytes).contains("\"builtin.module\"()"),
         "the IR is valid");
  return compiled->bytes;
}

/// IR that thunderc has emitted is not a trace, and is trusted.
static bool mayBeIr(StringRef input) {
  return input.contains("module {") || input.contains("module attributes");
}

bool fuzz::readTrace(StringRef input) {
  if (mayBeIr(input))
    return false;
  const Cpu &cpu = cpuNumbered(0);
  std::string refusal;
  if (!compileChecked(input, cpu, {.emit = Level::Strides}, refusal))
    return true;
  if (auto json = compileChecked(input, cpu, {.emit = Level::Json}, refusal)) {
    bool imports =
        compileChecked(*json, cpu, {.emit = Level::Prims}, refusal).has_value();
    expect(imports, "printed JSON imports: " + refusal);
  }
  return true;
}

bool fuzz::compileTrace(StringRef input) {
  if (mayBeIr(input))
    return false;
  // The input chooses the options, so that it reproduces a finding by itself.
  uint64_t choice = llvm::xxh3_64bits(input);
  const Cpu &cpu = cpuNumbered(choice);
  Options options{.emit =
                      (choice >> 32) % 16 == 0 ? Level::Assembly : Level::Loops,
                  .optimize = (choice >> 8) % 8 != 0,
                  .explain = (choice >> 16) % 4 == 0,
                  .profile = (choice >> 24) % 8 == 0};
  std::string refusal;
  // A trace that is refused stays so under nearly every mutation.
  if (!compileChecked(input, cpu, options, refusal))
    return false;
  options.emit = Level::Loops;
  options.gpu = {.archs = {80}};
  compileChecked(input, cpuNumbered(0), options, refusal);
  return true;
}

/// Few mutations would get past the checksums of a ZIP file.
static std::string zipped(StringRef lines) {
  std::string zip(lines.size() + (1 << 16), '\0');
  size_t used = 0;
  archive *writer = archive_write_new();
  archive_write_set_format_zip(writer);
  archive_write_open_memory(writer, zip.data(), zip.size(), &used);
  auto add = [&](const llvm::Twine &name, StringRef bytes) {
    archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, ("in/" + name).str().c_str());
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, std::ssize(bytes));
    archive_write_header(writer, entry);
    archive_write_data(writer, bytes.data(), bytes.size());
    archive_entry_free(entry);
  };
  add("archive_format", "pt2");
  add("archive_version", "0");
  add("byteorder", "little");
  for (StringRef name :
       {"models/model.json", "data/weights/model_weights_config.json",
        "data/constants/model_constants_config.json"}) {
    add(name, lines.split('\n').first);
    lines = lines.split('\n').second;
  }
  for (StringRef name :
       {"weights/weight_0", "weights/weight_1", "constants/tensor_0"})
    add("data/" + name, std::string(256, '\1'));
  archive_write_free(writer);
  return zip.substr(0, used);
}

bool fuzz::readArchive(StringRef input) {
  return readTrace(isArchive(input) ? input.str() : zipped(input));
}

bool fuzz::readWeights(StringRef input) {
  llvm::Expected<WeightFile> file = WeightFile::open(fileWith(input), {});
  if (!file) {
    expect(!toString(file.takeError()).empty(), "a refusal has a message");
    return true;
  }
  for (const StoredTensor &tensor : file->tensors) {
    StringRef whole = file->sources.front()->getBuffer();
    expect(isArchive(input) || (whole.begin() <= tensor.bytes.begin() &&
                                tensor.bytes.end() <= whole.end()),
           "a tensor lies in its file");
  }
  constexpr StringRef trace =
      "def f(x: \"f32[2, 3]\", p_fc_weight: \"f32[4, 3]\", bias: \"f32[4]\", "
      "count: \"i64[]\", empty: \"b8[0]\", unused):\n"
      "  return aten.linear(x, p_fc_weight, bias), count, empty\n";
  std::string refusal;
  compileChecked(trace, cpuNumbered(0),
                 {.emit = Level::Kernels, .weights = {*file}}, refusal);
  return true;
}

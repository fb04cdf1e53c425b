//===- Driver.h - From a trace to a library ---------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_DRIVER_H
#define THUNDERC_DRIVER_DRIVER_H

#include "thunderc/Driver/Diagnostic.h"
#include "thunderc/Driver/Tuning.h"
#include "thunderc/Driver/WeightFiles.h"
#include "thunderc/Import/Import.h"
#include "thunderc/Target/Cpu.h"

#include "mlir/Support/Timing.h"

namespace thunderc {

/// What a compilation can stop at, in the order in which they come.
enum class Level : uint8_t {
  Json,
  Prims,
  Strides,
  Simplified,
  Kernels,
  Dot,
  Loops,
  Llvm,
  Ptx,
  Assembly,
  Library,
};

struct LevelInfo {
  llvm::StringLiteral name, extension, description;
};
/// In the order of Level.
llvm::ArrayRef<LevelInfo> levels();

/// The kind of file at Level::Library.
enum class Format : uint8_t { SharedLibrary, Object, Archive };

/// When a CPU may take Winograd's convolutions.
enum class Winograd : uint8_t { Never, Guarded, Always };

struct GpuOptions {
  std::vector<unsigned> archs;
  /// Empty for the usual places.
  std::string toolkitPath;
  bool tf32Products = false, tf32Convolutions = false;
};

struct QuantizeOptions {
  /// 8 or 4.
  int bits;
  /// Sample inputs, and the codes that an earlier calibration saved.
  std::optional<WeightFile> samples = {}, codes = {};
  bool savesCodes = false;
};

struct TuneOptions {
  double seconds;
  std::optional<WeightFile> samples = {};
};

struct Options {
  ImportOptions import;
  /// From --entry: a name for each buffer of the sources. Otherwise empty.
  std::vector<std::string> entries = {};
  Level emit = Level::Library;
  /// Without it, each operation is a kernel of its own.
  bool optimize = true;
  Winograd winograd = Winograd::Guarded;
  /// Set for the CUDA target.
  std::optional<GpuOptions> gpu;
  /// The library also gets code for these, from the best to the oldest.
  std::vector<Cpu> olderCpus;
  std::vector<WeightFile> weights;
  bool externalWeights = false;
  /// Whether the output may get other weights than these, as IR may.
  bool mayReplaceWeights = false;
  std::optional<QuantizeOptions> quantize = {};
  /// Schedules to find by timing, or those that were found before.
  std::optional<TuneOptions> tune = {};
  std::optional<Tuning> tuning = {};
  Format format = Format::SharedLibrary;
  /// An identifier in C, with which the exported function's name starts.
  std::string name;
  /// Whether to make the header, and the explanation. A header needs a name.
  bool header = false, explain = false;
  /// Whether the code reports each kernel to the call's observer.
  bool profile = false;
  /// If set, each phase gets a timer in it.
  mlir::Timer timer;
  Diagnose diagnose = [](const Diagnostic &diagnostic) {
    diagnostic.print(llvm::errs(), /*inColor=*/false);
  };
};

struct Compiled {
  /// A library has no weights yet.
  std::string bytes;
  /// If it needs some: the library that packs them.
  std::string prepare;
  std::string header, explanation;
  /// The tensors that were bound. An archive's point into the main buffer.
  WeightMatches weights = {};
  /// If `prepare` does not take each of the user's tensors: those, for
  /// --verify.
  std::vector<llvm::StringRef> sources = {};
  /// A safetensors file, if the options ask for the codes.
  std::string codes = {};
  /// What `tune` has found, as its file.
  std::string tuning = {};
};

/// Compiles the main buffer, which holds a trace, an archive or emitted IR.
/// After an error, which goes to `options.diagnose`, there is no result.
std::optional<Compiled> compile(llvm::SourceMgr &sources, const Cpu &cpu,
                                const Options &options);

/// Whether `library` was built from the same program as the main buffer's. If
/// not, it reports the first difference.
bool verify(llvm::SourceMgr &sources, llvm::StringRef library,
            const Options &options);

/// What the kernels are scheduled for: `cuda`, or the name of the CPU.
std::string targetName(const Cpu &cpu, const Options &options);

/// Adds every dialect that any level uses.
void registerDialects(mlir::DialectRegistry &registry);
/// `cpu-pipeline` and `cuda-pipeline`, for thunderc-opt.
void registerPipelines();

/// Keeps letters and digits, with one underscore for each run of other bytes.
std::string toIdentifier(llvm::StringRef text);

/// Packs the weights, if any, and replaces the file, that of its external
/// weights and the header. If that fails, it leaves them as they were.
llvm::Error writeOutput(llvm::StringRef path, const Compiled &compiled,
                        const Options &options,
                        llvm::StringRef headerPath = "");
/// Likewise, for a file of text.
llvm::Error writeText(llvm::StringRef path, llvm::StringRef text);
/// Whether a file of that size could be written now. It changes nothing.
llvm::Error checkWritable(llvm::StringRef path, uint64_t bytes);

/// Writes other external weights for a library, with the code that it carries.
llvm::Error repack(const llvm::MemoryBuffer &library, llvm::StringRef path,
                   llvm::ArrayRef<WeightFile> files);

} // namespace thunderc

#endif // THUNDERC_DRIVER_DRIVER_H

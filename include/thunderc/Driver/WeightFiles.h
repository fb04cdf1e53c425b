//===- WeightFiles.h - The files that hold weights --------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_WEIGHTFILES_H
#define THUNDERC_DRIVER_WEIGHTFILES_H

#include "thunderc/Import/Archive.h"

#include "llvm/ADT/StringMap.h"

namespace thunderc {

/// A checkpoint or an archive. It is mapped, and not copied.
struct WeightFile {
  /// In the order in which their tensors are preferred.
  enum class Kind : uint8_t { Checkpoint, Archive, Input };

  /// Takes a safetensors file, a Hugging Face index or folder, or an archive.
  static llvm::Expected<WeightFile> open(const std::string &path,
                                         const ImportOptions &options);

  std::string path;
  Kind kind = Kind::Checkpoint;
  std::vector<StoredTensor> tensors = {};
  /// Further names of tied tensors, which the file does not store again.
  std::vector<StoredTensor> aliases = {};
  /// Each file that was read for it, under its path.
  std::vector<std::shared_ptr<llvm::MemoryBuffer>> sources = {};
};

/// The tensors of parameters, by the parameters' names.
using WeightMatches = llvm::StringMap<StoredTensor>;

/// Says how the tensor differs from what `parameter` needs, if it does. One of
/// 16-bit floats will do for f32.
llvm::Error checkWeight(const StoredTensor &tensor, llvm::StringRef parameter,
                        DType dtype, llvm::ArrayRef<int64_t> shape);

/// In the name of a weight that the compiler has made from another.
constexpr char derivedMark = '#';

/// What a parameter may be called in a file.
struct WeightName {
  /// Reads what `label` gives.
  static WeightName parse(llvm::StringRef label);
  /// `p_fc_weight (fc.weight)`: how IR, messages and `prepare` name it.
  std::string label() const;

  llvm::StringRef parameter;
  /// In `state_dict`, if the trace says.
  llvm::StringRef key;
};

/// The key in `state_dict` that the parameter's name suggests, with underscores
/// for dots, or nothing.
std::string guessKey(llvm::StringRef parameter);

/// The tensor for each of the parameters that has one. A file names its tensors
/// either as the trace does or as `state_dict` does, perhaps with a prefix on
/// one side. A choice is an error. Archives give only what the other files
/// leave open.
llvm::Expected<WeightMatches>
matchWeights(llvm::ArrayRef<WeightFile> files,
             llvm::ArrayRef<WeightName> parameters);

} // namespace thunderc

#endif // THUNDERC_DRIVER_WEIGHTFILES_H

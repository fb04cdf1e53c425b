//===- WeightFiles.h - Tensors in safetensors files -------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_WEIGHTFILES_H
#define THUNDERC_DRIVER_WEIGHTFILES_H

#include "thunderc/Prims/DType.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

#include <string>
#include <vector>

namespace thunderc {

/// One entry of a file. Its elements are in row-major order.
struct StoredTensor {
  std::string name;
  /// As the file spells it: `F32`.
  std::string dtypeName;
  /// Nothing for a dtype that no trace can have.
  std::optional<DType> dtype;
  std::vector<int64_t> shape;
  llvm::StringRef bytes;
};

/// A safetensors file. It is mapped, so opening it reads only the header.
struct WeightFile {
  static llvm::Expected<WeightFile> open(const std::string &path);

  std::string path;
  std::vector<StoredTensor> tensors;
  std::shared_ptr<llvm::MemoryBuffer> memory;
};

struct WeightMatch {
  const WeightFile *file;
  const StoredTensor *tensor;

  /// Says how the tensor differs from what `parameter` needs, if it does.
  llvm::Error check(llvm::StringRef parameter, DType dtype,
                    llvm::ArrayRef<int64_t> shape) const;
};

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
/// either as the trace does or as `state_dict` does. A choice is an error.
llvm::Expected<llvm::StringMap<WeightMatch>>
matchWeights(llvm::ArrayRef<WeightFile> files,
             llvm::ArrayRef<WeightName> parameters);

} // namespace thunderc

#endif // THUNDERC_DRIVER_WEIGHTFILES_H

//===- Packer.h - Running `prepare` -----------------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_WEIGHTS_PACKER_H
#define THUNDERC_DRIVER_WEIGHTS_PACKER_H

#include "Files/OutputFile.h"

#include "thunderc/Driver/WeightFiles.h"
#include "thunderc/Loader/Loader.h"
#include "thunderc/Runtime/WeightsHeader.h"

namespace thunderc {

/// `prepare` is an ordinary library. Its arguments are the weights, and its
/// results, one after the other, are the packed weights.
class Packer {
public:
  /// Loads the library, and finds its arguments among those that are `bound`,
  /// or if there are none, in the files.
  static llvm::Expected<Packer> create(llvm::StringRef prepare,
                                       llvm::ArrayRef<WeightFile> files,
                                       const WeightMatches &bound = {});

  /// Has the checksum of the sources cover these, if any, not the arguments.
  void setSources(llvm::ArrayRef<llvm::StringRef> tensors) {
    if (!tensors.empty())
      sources = tensors;
  }
  uint64_t packedBytes() const { return end; }
  /// Also fills in the header's checksums.
  llvm::Error pack(OutputFile &output, uint64_t offset,
                   runtime::WeightsHeader &header) const;

private:
  llvm::Error bind(llvm::ArrayRef<WeightFile> files,
                   const WeightMatches &bound);
  llvm::Error pack(char *packed) const;

  std::unique_ptr<LoadedLibrary> library;
  std::vector<thunderc_value> arguments;
  std::vector<llvm::StringRef> sources;
  /// The values of weights that are f32 in the program, but not in the file.
  std::vector<std::unique_ptr<float[]>> widened;
  std::vector<int64_t> offsets;
  int64_t end = 0;
};

} // namespace thunderc

#endif // THUNDERC_DRIVER_WEIGHTS_PACKER_H

//===- WeightsHeader.h - The format of packed weights -----------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_WEIGHTSHEADER_H
#define THUNDERC_RUNTIME_WEIGHTSHEADER_H

#include <cstddef>
#include <cstdint>

namespace thunderc::runtime {

/// Starts a weights file, and the section of the library that it belongs to.
/// docs/weights.md describes the format.
struct WeightsHeader {
  static constexpr uint32_t currentVersion = 1;
  /// What follows the header starts here.
  static constexpr size_t payloadOffset = 4096;
  /// Each buffer in the payload starts at a multiple of this.
  static constexpr int64_t alignment = 256;

  char magic[16] = {'t', 'h', 'u', 'n', 'd', 'e', 'r', 'c',
                    ' ', 'w', 'e', 'i', 'g', 'h', 't', 's'};
  uint32_t version = currentVersion;
  /// If set, the library's payload is `prepare`, and a file has the weights.
  uint32_t isExternal = 0;
  /// The size of the packed weights.
  uint64_t bytes = 0;
  /// A hash of the library, less the weights' values.
  uint8_t identity[32] = {};
  /// 0 from a compiler that left the next two out.
  uint64_t hasChecksums = 1;
  /// Of the packed weights, and of the tensors that they were made from. A
  /// library with external weights has zeros here.
  uint64_t checksum = 0, sourceChecksum = 0;
};

/// Checksums go through memory in pieces of this size.
constexpr size_t checksumPieceBytes = 4 << 20;
/// The checksum of what `sum` is that of, followed by these bytes.
uint64_t extendChecksum(uint64_t sum, const char *data, size_t bytes);

/// From the library's path to that of its weights file.
constexpr char weightsSuffix[] = ".weights";
constexpr char weightsSection[] = ".thunderc.weights";
constexpr char weightsSymbol[] = "thunderc_rt_weights_header";

/// Where the next buffer goes, after one that ends at `end`.
constexpr int64_t nextWeightOffset(int64_t end) {
  return (end + WeightsHeader::alignment - 1) & -WeightsHeader::alignment;
}

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_WEIGHTSHEADER_H

//===- Limits.h - The most that a program may ask for -----------*- C++ -*-===//
//
// docs/limits.md lists these, and with them `TensorType::maxRank` and the
// importer's `maxNesting`. Each is far above what real models bring.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_PRIMS_LIMITS_H
#define THUNDERC_PRIMS_LIMITS_H

#include <cstdint>

namespace thunderc::limits {

constexpr int64_t fileBytes = 256 << 20;
/// Statements, as written and as run: graphs that call each other could
/// otherwise take exponential time.
constexpr int64_t operations = 1'000'000;
/// What those decompose into. An unrolled LSTM takes 100 for each step.
constexpr int64_t prims = 4'000'000;
/// In a collection, those of nested ones included.
constexpr int64_t values = 1 << 22;
/// The pieces of a split, and the items of a sequence that is an argument.
constexpr int64_t items = 1 << 16;

/// Far beyond any memory, and it leaves room for sizes in bytes.
constexpr int elementsLog2 = 56;
/// Of the intermediate tensors that are alive together.
constexpr int workspaceBytesLog2 = 60;

/// The symbols, quotients, remainders and extremes in one size or stride, and
/// the terms in a tensor's number of elements. Either can double with each
/// operation.
constexpr int64_t sizeTerms = 1024;
/// Equalities between symbols, for each of which the import starts again.
constexpr int64_t sizeRelations = 1000;

} // namespace thunderc::limits

#endif // THUNDERC_PRIMS_LIMITS_H

//===- Mutations.h - Changes that keep an input nearly valid ----*- C++ -*-===//

#ifndef THUNDERC_FUZZ_MUTATIONS_H
#define THUNDERC_FUZZ_MUTATIONS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <random>

namespace thunderc::fuzz {

class Dice {
public:
  explicit Dice(unsigned seed) : engine(seed) {}

  size_t below(size_t limit) { return engine() % limit; }
  bool oneIn(size_t odds) { return below(odds) == 0; }
  template <typename Range>
  auto pick(const Range &range) {
    return *std::next(std::begin(range), below(std::size(range)));
  }
  /// One of the words, which have a space between them.
  std::string word(llvm::StringRef words);

  /// Mostly small, or near a vector's length; at times at the end of a type.
  std::string size();
  std::string integer();
  std::string real();

private:
  std::mt19937 engine;
  /// Overflow may take two large numbers, so those come together.
  size_t oddsOfExtreme = oneIn(4) ? 3 : 40;
};

constexpr llvm::StringLiteral shortDtypes =
    "f32 f64 f16 bf16 i64 i32 i16 i8 u8 u16 u32 u64 b8 c64 c128";
constexpr llvm::StringLiteral longDtypes =
    "float32 float64 float16 bfloat16 int64 int32 int16 int8 uint8 uint16 "
    "uint32 uint64 bool complex64 complex128";

/// Replaces a number, a dtype, an operation or a name by another of its kind,
/// in one place or in all, or repeats or drops an item of a list or a line. The
/// text may be Python or JSON.
std::string changeWord(llvm::StringRef text, Dice &dice);

/// An operation with the same parameters as `name`, or "" if that is none.
std::string similarOperation(llvm::StringRef name, Dice &dice);
/// Adds a call of any operation to the end of a printed trace, with arguments
/// that fit its schema, and returns its result too.
std::string addCall(llvm::StringRef trace, Dice &dice);
/// Leaves out the types of results, which a change would contradict.
std::string withoutResultTypes(llvm::StringRef trace);

} // namespace thunderc::fuzz

#endif // THUNDERC_FUZZ_MUTATIONS_H

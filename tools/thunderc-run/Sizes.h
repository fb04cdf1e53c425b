//===- Sizes.h - Values for a library's symbolic sizes ----------*- C++ -*-===//

#ifndef THUNDERC_RUN_SIZES_H
#define THUNDERC_RUN_SIZES_H

#include "thunderc/Runtime/Values.h"

#include <deque>
#include <string>
#include <vector>

namespace thunderc::run {

class Sizes {
public:
  /// Each of `stated` is `NAME=SIZE`. Other symbols get a small value.
  Sizes(const thunderc_library &library, const thunderc_signature &signature,
        const std::vector<std::string> &stated);

  /// Takes the symbols that are dimensions of `expected` from a file's tensor.
  void learn(const thunderc_tensor &expected, const thunderc_tensor &actual);
  /// Computes the other sizes from the symbols.
  void evaluate();
  int64_t valueOf(int64_t number) const {
    return number < 0 ? values[-1 - number] : number;
  }
  /// The same tensor, with numbers for all its sizes and strides.
  thunderc_tensor resolve(thunderc_tensor tensor);

private:
  const thunderc_library &library;
  const char *entry;
  std::vector<int64_t> values;
  std::deque<std::vector<int64_t>> lists;
};

} // namespace thunderc::run

#endif // THUNDERC_RUN_SIZES_H

//===- Text.h - Pieces of messages ------------------------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_TEXT_H
#define THUNDERC_RUNTIME_TEXT_H

#include "thunderc/thunderc.h"

namespace thunderc::runtime {

/// A short string on the stack. What does not fit is dropped.
class Text {
public:
  [[gnu::format(printf, 2, 3)]] Text &append(const char *format, ...);
  const char *get() const { return data; }
  bool empty() const { return size == 0; }

private:
  char data[400] = "";
  size_t size = 0;
};

/// `a tensor`, `None`
Text describeKind(const thunderc_value &value);
/// A bool, a number, a string or a slice, as Python writes it.
Text describeConstant(const thunderc_value &value);
/// `a tensor`, `an int (3)`
Text describeKindAndConstant(const thunderc_value &value);
/// `cpu`, `cuda:0`
Text describeDevice(thunderc_device device);
/// `[32, 1]`
Text describeStrides(const thunderc_tensor &tensor);

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_TEXT_H

//===- Text.cpp - Pieces of messages --------------------------------------===//

#include "thunderc/Runtime/Text.h"
#include "thunderc/Runtime/Values.h"

#include <algorithm>
#include <cinttypes>
#include <cstdarg>
#include <cstdlib>

using namespace thunderc;
using namespace thunderc::runtime;

Text &Text::append(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(data + size, sizeof(data) - size, format, arguments);
  va_end(arguments);
  size = std::min(size + std::max(length, 0), sizeof(data) - 1);
  return *this;
}

/// The length to print of a string that is the caller's, and may be malformed.
static int printedLength(const thunderc_value &value) {
  return value.as.string.data
             ? static_cast<int>(std::min<size_t>(value.as.string.size, 160))
             : 0;
}

Text runtime::describeKind(const thunderc_value &value) {
  static constexpr const char *kinds[] = {
      "None",    "a tensor",         "a bool",   "an int",
      "a float", "a complex number", "a string", "a slice",
      "a tuple", "a list",           "a dict"};
  if (value.kind >= 0 && value.kind < std::ssize(kinds))
    return Text().append("%s", kinds[value.kind]);
  if (value.kind == THUNDERC_OTHER && printedLength(value))
    return Text().append("%.*s", printedLength(value), value.as.string.data);
  return Text().append("a value of kind %d", value.kind);
}

/// Few digits if they identify the number, so that 0.1 stays 0.1.
static Text describeReal(double number) {
  Text brief = Text().append("%.15g", number);
  return strtod(brief.get(), nullptr) == number
             ? brief
             : Text().append("%.17g", number);
}

Text runtime::describeConstant(const thunderc_value &value) {
  if (value.kind == THUNDERC_BOOL)
    return Text().append("%s", value.as.integer ? "True" : "False");
  if (value.kind == THUNDERC_INT && value.flags & THUNDERC_UNSIGNED)
    return Text().append("%" PRIu64, static_cast<uint64_t>(value.as.integer));
  if (value.kind == THUNDERC_INT)
    return Text().append("%" PRId64, value.as.integer);
  if (value.kind == THUNDERC_STRING)
    return Text().append("'%.*s'", printedLength(value),
                         value.as.string.data ? value.as.string.data : "");
  if (value.kind == THUNDERC_FLOAT)
    return describeReal(value.as.real);
  if (value.kind == THUNDERC_COMPLEX)
    return Text().append("complex(%s, %s)",
                         describeReal(value.as.parts[0]).get(),
                         describeReal(value.as.parts[1]).get());
  std::span items = itemsOf(value);
  if (value.kind != THUNDERC_SLICE || !items.data() || items.size() != 3)
    return describeKind(value);
  Text text = Text().append("slice(");
  for (const thunderc_value &item : items)
    text.append(
        "%s%s",
        (isCollection(item) ? describeKind(item) : describeConstant(item))
            .get(),
        &item == &items.back() ? ")" : ", ");
  return text;
}

Text runtime::describeKindAndConstant(const thunderc_value &value) {
  if (value.kind == THUNDERC_SLICE)
    return describeConstant(value);
  Text text = describeKind(value);
  if (value.kind >= THUNDERC_BOOL && value.kind <= THUNDERC_STRING)
    text.append(" (%s)", describeConstant(value).get());
  return text;
}

Text runtime::describeDevice(thunderc_device device) {
  if (device.type == THUNDERC_DEVICE_CPU)
    return Text().append("cpu");
  if (device.type == THUNDERC_DEVICE_CUDA)
    return Text().append("cuda:%d", device.id);
  return Text().append("of DLPack type %d", device.type);
}

Text runtime::describeStrides(const thunderc_tensor &tensor) {
  Text text = Text().append("[");
  for (int dim = 0; dim < tensor.ndim; ++dim)
    text.append("%s%" PRId64, dim ? ", " : "", strideOf(tensor, dim));
  return text.append("]");
}

//===- Printing.cpp - Signatures and values as text -----------------------===//

#include "Printing.h"
#include "Array.h"
#include "thunderc/Loader/Printable.h"
#include "thunderc/Runtime/Strided.h"
#include "thunderc/Runtime/Text.h"

using namespace thunderc;
using namespace thunderc::run;
using namespace thunderc::runtime;

/// With `sizes`, negative numbers stand for those.
static std::string describeType(const thunderc_tensor &tensor,
                                std::span<const thunderc_size> sizes = {}) {
  bool isSymbolic = false;
  auto list = [&](const int64_t *numbers) {
    std::string text;
    for (int64_t number : std::span(numbers, tensor.ndim)) {
      bool isText = number < 0 && !sizes.empty();
      isSymbolic |= isText;
      text += text.empty() ? "" : ", ";
      text +=
          isText ? printable(sizes[-1 - number].text) : std::to_string(number);
    }
    return "[" + text + "]";
  };
  std::string text = dtypeName(tensor.dtype).data() + list(tensor.shape),
              strides = list(tensor.strides);
  thunderc_tensor rowMajor = tensor;
  rowMajor.strides = nullptr;
  if (isSymbolic || (spanBytes(tensor) && !haveSameStrides(tensor, rowMajor)))
    text += " with strides " + strides;
  return text;
}

static std::string describeExpected(const thunderc_value &value,
                                    const thunderc_signature &signature) {
  if (value.kind == THUNDERC_RESULT)
    return "result " + std::to_string(value.as.integer);
  if (value.kind == THUNDERC_OTHER)
    return "ignored";
  if (value.flags & THUNDERC_CONSTANT && value.kind != THUNDERC_NONE)
    return printable(describeConstant(value).get());
  if (value.kind != THUNDERC_TENSOR)
    return describeKind(value).get();

  std::string text = describeType(value.as.tensor, sizesOf(signature));
  if (value.flags & THUNDERC_REQUIRES_GRAD)
    text += ", requires grad";
  if (value.flags & THUNDERC_WRITTEN)
    text += ", written";
  if (!(value.flags & THUNDERC_VIEW))
    return text;
  for (size_t index = 0; index < signature.num_results; ++index)
    if (value.base == &signature.results[index])
      return text + ", a view of result " + std::to_string(index);
  return text + ", a view of " + printable(value.base->name);
}

/// A line for each of `values`, with their items indented below.
static std::string describeAll(std::span<const thunderc_value> values,
                               const thunderc_signature &signature,
                               const std::string &indent) {
  std::string text;
  for (size_t index = 0; const thunderc_value &value : values) {
    text += indent + std::to_string(index++) + (*value.name ? " " : "") +
            printable(value.name) + ": " + describeExpected(value, signature) +
            "\n";
    if (value.kind != THUNDERC_SLICE)
      text += describeAll(itemsOf(value), signature, indent + "  ");
  }
  return text;
}

static std::string describeSymbols(const thunderc_signature &signature) {
  std::string text;
  for (size_t index = 0; index < signature.num_symbols; ++index) {
    auto [name, least, most] = signature.sizes[index];
    text += (index ? "  " : "symbols:\n  ") + printable(name) + ": " +
            (least == INT64_MIN ? "" : std::to_string(least)) + ".." +
            (most == INT64_MAX ? "" : std::to_string(most)) + "\n";
  }
  return text;
}

static std::string describeEntry(const thunderc_signature &signature) {
  return "arguments:\n" +
         describeAll({signature.arguments, signature.num_arguments}, signature,
                     "  ") +
         "results:\n" +
         describeAll({signature.results, signature.num_results}, signature,
                     "  ") +
         "returns: " + describeExpected(*signature.returned, signature) + "\n" +
         describeAll(itemsOf(*signature.returned), signature, "  ") +
         describeSymbols(signature) + "workspace: " +
         (sizesOf(signature).empty() || signature.workspace_size
              ? std::to_string(signature.workspace_size) + " bytes\n"
              : "as `plan` gives it\n");
}

std::string run::describeLibrary(const LoadedLibrary &library) {
  const thunderc_signature &signature = *library.api().signature;
  std::string text;
  for (const thunderc_signature *entry : library.entries())
    text += (library.entries().size() > 1
                 ? "entry " + printable(entry->name) + ":\n"
                 : "") +
            describeEntry(*entry);
  if (!library.state().empty())
    text += "state:\n" + describeAll(library.state(), signature, "  ");
  return text +
         (signature.device.type == THUNDERC_DEVICE_CUDA ? "device: cuda\n"
                                                        : "") +
         "cpu features: " + signature.cpu_features + "\n" +
         "compiled by: thunderc " + library.api().compiler_version + "\n";
}

static std::string describeNumber(const thunderc_value &number) {
  if (number.kind == THUNDERC_FLOAT)
    return Text().append("%g", number.as.real).get();
  if (number.kind == THUNDERC_COMPLEX)
    return Text()
        .append("%g%+gj", number.as.parts[0], number.as.parts[1])
        .get();
  return describeConstant(number).get();
}

static std::string describeElements(const thunderc_tensor &tensor, int dim,
                                    const char *first) {
  if (dim == tensor.ndim)
    return describeNumber(loadElement(first, tensor.dtype));
  bool isRow = dim == tensor.ndim - 1;
  int64_t size = tensor.shape[dim], atEachEnd = isRow                    ? 3
                                                : dim == tensor.ndim - 2 ? 2
                                                                         : 1;
  int64_t step = strideOf(tensor, dim) * elementBytes(tensor.dtype);
  std::string text,
      separator = isRow ? ", " : ",\n" + std::string(dim + 3, ' ');
  for (int64_t index = 0; index < size; ++index) {
    text += index ? separator : "";
    if (index == atEachEnd && size > 2 * atEachEnd + 1) {
      text += "..." + separator;
      index = size - atEachEnd;
    }
    text += describeElements(tensor, dim + 1, first + index * step);
  }
  return "[" + text + "]";
}

std::string run::describeValue(const thunderc_value &value) {
  if (value.kind != THUNDERC_TENSOR)
    return describeNumber(value);
  const thunderc_tensor &tensor = value.as.tensor;
  return describeType(tensor) + "\n  " +
         describeElements(tensor, 0, firstElement(tensor));
}

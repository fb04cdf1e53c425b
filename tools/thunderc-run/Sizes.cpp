//===- Sizes.cpp - Values for a library's symbolic sizes ------------------===//

#include "Sizes.h"
#include "thunderc/Loader/Loader.h"

#include <algorithm>
#include <charconv>
#include <stdexcept>

using namespace thunderc::run;
using namespace thunderc::runtime;

static constexpr int64_t defaultSize = 8;

Sizes::Sizes(const thunderc_library &library,
             const thunderc_signature &signature,
             const std::vector<std::string> &stated)
    : library(library), entry(LoadedLibrary::nameOf(signature)) {
  std::span sizes = sizesOf(signature);
  for (const thunderc_size &size : sizes)
    values.push_back(std::clamp(defaultSize, size.min, size.max));
  std::span symbols = sizes.first(signature.num_symbols);
  for (const std::string &text : stated) {
    std::string name = text.substr(0, text.find('='));
    auto symbol = std::ranges::find_if(symbols, [&](const thunderc_size &size) {
      return name == size.text ||
             (runtime::covers(&signature,
                              &thunderc_signature::printed_symbols) &&
              name == signature.printed_symbols[&size - symbols.data()]);
    });
    const char *end = text.data() + text.size();
    if (symbol == symbols.end() || name.size() + 1 >= text.size() ||
        std::from_chars(text.data() + name.size() + 1, end,
                        values[symbol - symbols.begin()])
                .ptr != end)
      throw std::runtime_error(
          "--dim " + text +
          ": expected one of the library's symbols and a size, as in s0=64");
  }
}

void Sizes::learn(const thunderc_tensor &expected,
                  const thunderc_tensor &actual) {
  for (int dim = 0; dim < std::min(expected.ndim, actual.ndim); ++dim)
    if (expected.shape[dim] < 0)
      values[-1 - expected.shape[dim]] = actual.shape[dim];
}

void Sizes::evaluate() {
  thunderc_context context = {.size = sizeof(context), .entry = entry};
  if (!values.empty() &&
      library.evaluate(values.data(), &context) != THUNDERC_OK)
    throw std::runtime_error(context.message);
}

thunderc_tensor Sizes::resolve(thunderc_tensor tensor) {
  for (const int64_t **numbers : {&tensor.shape, &tensor.strides}) {
    std::vector<int64_t> &list = lists.emplace_back();
    for (int dim = 0; dim < tensor.ndim; ++dim)
      list.push_back(std::max<int64_t>(valueOf((*numbers)[dim]), 0));
    *numbers = list.data();
  }
  return tensor;
}

//===- Arguments.cpp - Arguments from files or at random ------------------===//

#include "Arguments.h"
#include "Npy.h"
#include "Sizes.h"
#include "thunderc/Runtime/Numbers.h"
#include "thunderc/Runtime/Strided.h"

#include <algorithm>

using namespace thunderc;
using namespace thunderc::run;
using namespace thunderc::runtime;

const thunderc_value *
Arguments::copyItems(std::span<const thunderc_value> items) {
  std::span copies = lists.emplace_back(items.begin(), items.end());
  for (thunderc_value &copy : copies) {
    if (isCollection(copy))
      copy.as.collection.items = copyItems(itemsOf(copy));
    else if (!(copy.flags & THUNDERC_CONSTANT) && copy.kind != THUNDERC_OTHER)
      inputs.push_back(&copy);
  }
  return copies.data();
}

std::map<const thunderc_value *, std::string>
Arguments::assignFiles(const std::vector<std::string> &files) const {
  std::map<const thunderc_value *, std::string> assigned;
  std::vector<std::string> unnamed;
  for (const std::string &file : files) {
    auto named = std::ranges::find_if(inputs, [&](const thunderc_value *input) {
      return file.starts_with(input->name + std::string("="));
    });
    if (named == inputs.end())
      unnamed.push_back(file);
    else if (!assigned.emplace(*named, file.substr(strlen((*named)->name) + 1))
                  .second)
      throw std::runtime_error(std::string((*named)->name) +
                               " is given two files");
  }
  auto next = unnamed.begin();
  for (const thunderc_value *input : inputs)
    if (next != unnamed.end() && assigned.emplace(input, *next).second)
      ++next;
  if (next != unnamed.end())
    throw std::runtime_error(*next + ": no argument is left for this file");
  return assigned;
}

/// Floats are normally distributed.
static Array randomArray(const thunderc_tensor &layout, std::mt19937_64 &random,
                         std::pair<int64_t, int64_t> range) {
  Array array(layout);
  if (layout.dtype.code == THUNDERC_DTYPE_BOOL)
    range = {0, 1};
  std::uniform_int_distribution<int64_t> integers(range.first, range.second);
  std::normal_distribution<double> floats;
  forEachElement(array.tensor(), [&](char *element) {
    thunderc_value number = {};
    if (!isInexact(layout.dtype))
      number.as.integer = integers(random);
    else
      number.as.real = floats(random);
    if (layout.dtype.code == THUNDERC_DTYPE_COMPLEX)
      number.as.parts[1] = floats(random);
    storeNumber(element, layout.dtype, number);
  });
  return array;
}

/// Lays the file's elements out as the library wants, so that no call has to.
/// A file that does not fit is left for the library to refuse.
static Array fitted(const thunderc_tensor &layout, Array array) {
  const thunderc_tensor &read = array.tensor();
  bool standsIn = isFloat8(layout.dtype)
                      ? read.dtype == thunderc_dtype{THUNDERC_DTYPE_UINT, 8, 1}
                      : layout.dtype.code == THUNDERC_DTYPE_BFLOAT &&
                            read.dtype.code == THUNDERC_DTYPE_FLOAT;
  if ((read.dtype != layout.dtype && !standsIn) ||
      !std::ranges::equal(shapeOf(read), shapeOf(layout)))
    return array;
  thunderc_tensor wanted = layout;
  if (spanBytes(layout) && mayOverlapItself(layout))
    wanted.strides = nullptr;
  return {wanted, read};
}

Arguments::Arguments(const thunderc_library &library,
                     const thunderc_signature &signature,
                     const InputOptions &options) {
  copyItems({signature.arguments, signature.num_arguments});
  Sizes sizes(library, signature, options.dimensions);
  std::map<const thunderc_value *, Array> files;
  for (auto &[input, path] : assignFiles(options.files))
    sizes.learn(layoutOf(*input),
                files.emplace(input, readNpy(path)).first->second.tensor());
  sizes.evaluate();
  std::mt19937_64 random(options.seed);
  for (thunderc_value *input : inputs) {
    auto file = files.find(input);
    if (file == files.end() && input->kind == THUNDERC_INT &&
        input->as.integer != 0) {
      input->as.integer = sizes.valueOf(input->as.integer);
      continue;
    }
    if (file == files.end() && !options.random)
      throw std::runtime_error(std::string("no file is given for ") +
                               input->name +
                               "; --random fills in such arguments");
    thunderc_tensor layout = sizes.resolve(layoutOf(*input));
    const thunderc_tensor &tensor =
        arrays
            .emplace_back(file == files.end()
                              ? randomArray(layout, random, options.integers)
                              : fitted(layout, std::move(file->second)))
            .tensor();
    if (input->kind != THUNDERC_TENSOR && tensor.ndim == 0) {
      input->kind = numberKind(tensor.dtype);
      loadNumber(*input, tensor.data, tensor.dtype);
    } else {
      input->kind = THUNDERC_TENSOR;
      input->as.tensor = tensor;
    }
  }
}

std::vector<const thunderc_value *> Arguments::written() const {
  std::vector<const thunderc_value *> tensors;
  for (const thunderc_value *input : inputs)
    if (input->flags & THUNDERC_WRITTEN)
      tensors.push_back(input);
  return tensors;
}

//===- Samples.cpp - Calls of a side program ------------------------------===//

#include "Running/Samples.h"
#include "Running/FloatResults.h"

#include "thunderc/Runtime/Numbers.h"
#include "thunderc/Runtime/Values.h"
#include "thunderc/Target/Descriptor.h"

#include "llvm/ADT/StringExtras.h"

#include <map>

using namespace thunderc;
using llvm::createStringError;

using Sample = llvm::StringMap<const StoredTensor *>;

static llvm::Error labelled(const std::string &label, llvm::Error error) {
  return createStringError(label + ": " + toString(std::move(error)));
}

char *Samples::allocate(size_t bytes) {
  return static_cast<char *>(memory.Allocate(bytes, THUNDERC_ALIGNMENT));
}

llvm::Expected<ArrayRef<thunderc_value>>
Samples::fill(ArrayRef<thunderc_value> expected, Supply supply) {
  std::vector<thunderc_value> &values = lists.emplace_back(expected);
  for (thunderc_value &value : values) {
    if (value.kind >= THUNDERC_SLICE && value.kind <= THUNDERC_DICT) {
      auto &[items, count] = value.as.collection;
      auto filled = fill({items, count}, supply);
      if (!filled)
        return filled;
      items = filled->data();
    } else if (!(value.flags & THUNDERC_CONSTANT) &&
               value.kind >= THUNDERC_TENSOR &&
               value.kind <= THUNDERC_COMPLEX) {
      if (llvm::Error error = supply(value))
        return error;
    }
    value.flags &= THUNDERC_REQUIRES_GRAD | THUNDERC_UNSIGNED;
  }
  return ArrayRef(values);
}

llvm::Error Samples::add(const std::string &label, size_t entry,
                         Supply supply) {
  const thunderc_signature &signature = *program.entries()[entry];
  auto values = fill({signature.arguments, signature.num_arguments}, supply);
  if (!values)
    return labelled(label, values.takeError());
  calls.push_back({label, entry, *values});
  return llvm::Error::success();
}

static const StoredTensor *findTensor(StringRef name, const Sample &sample,
                                      ArrayRef<WeightFile> weights) {
  if (const StoredTensor *own = sample.lookup(name))
    return own;
  for (const WeightFile &file : weights)
    for (const StoredTensor &tensor : file.tensors)
      if (tensor.name == name)
        return &tensor;
  return nullptr;
}

static llvm::Expected<size_t> findEntry(const SideProgram &program,
                                        StringRef sample) {
  auto entries = program.entries();
  for (auto [number, entry] : llvm::enumerate(entries))
    if (entries.size() == 1 ||
        llvm::is_contained(llvm::split(sample, '.'), entry->name))
      return number;
  return createStringError(llvm::Twine("it names no entry, as '0.") +
                           entries.front()->name + "' would");
}

llvm::Expected<std::unique_ptr<Samples>>
Samples::read(SideProgram &program, const WeightFile &file,
              ArrayRef<WeightFile> weights) {
  auto precedes = [](StringRef a, StringRef b) {
    return a.compare_numeric(b) < 0;
  };
  std::map<StringRef, Sample, decltype(precedes)> byName;
  for (const StoredTensor &tensor : file.tensors) {
    StringRef name = tensor.name;
    auto [sample, argument] =
        name.contains('.') ? name.rsplit('.') : std::pair(StringRef(), name);
    byName[sample][argument] = &tensor;
  }
  if (byName.empty())
    return createStringError(file.path + " has no samples");
  auto samples = std::make_unique<Samples>(program);
  for (const auto &[name, sample] : byName) {
    auto supply = [&](thunderc_value &value) -> llvm::Error {
      const StoredTensor *tensor = findTensor(value.name, sample, weights);
      if (!tensor || !tensor->dtype)
        return createStringError(llvm::Twine("there is no tensor for '") +
                                 value.name + "'");
      thunderc_dtype dtype = describeDType(*tensor->dtype);
      // The program may write to it.
      char *data = samples->allocate(tensor->bytes.size());
      llvm::copy(tensor->bytes, data);
      if (value.kind != THUNDERC_TENSOR && tensor->shape.empty()) {
        value.kind = runtime::numberKind(dtype);
        runtime::loadNumber(value, data, dtype);
      } else {
        value.kind = THUNDERC_TENSOR;
        value.as.tensor = {.data = data,
                           .device = {THUNDERC_DEVICE_CPU, 0},
                           .ndim = static_cast<int32_t>(tensor->shape.size()),
                           .dtype = dtype,
                           .shape = tensor->shape.data()};
      }
      return llvm::Error::success();
    };
    std::string label =
        file.path + (name.empty() ? "" : ", sample '" + name.str() + "'");
    llvm::Expected<size_t> entry = findEntry(program, name);
    if (!entry)
      return labelled(label, entry.takeError());
    if (llvm::Error error = samples->add(label, *entry, supply))
      return error;
  }
  return samples;
}

llvm::Expected<std::unique_ptr<Samples>> Samples::makeUp(SideProgram &program) {
  auto samples = std::make_unique<Samples>(program);
  auto supply = [&](thunderc_value &value) {
    if (value.kind == THUNDERC_FLOAT)
      value.as.real = 1;
    if (value.kind != THUNDERC_TENSOR)
      return llvm::Error::success();
    thunderc_tensor &tensor = value.as.tensor;
    size_t bytes = runtime::spanBytes(tensor), each = tensor.dtype.bits / 8;
    char *data = samples->allocate(bytes);
    tensor.data = data;
    for (size_t k = 0; k < bytes / each; ++k) {
      thunderc_value number = {};
      if (runtime::isInexact(tensor.dtype))
        number.as.real = 0.5 + static_cast<double>(k % 61) / 64;
      else
        number.as.integer = tensor.dtype.code == THUNDERC_DTYPE_BOOL;
      runtime::storeNumber(data + k * each, tensor.dtype, number);
    }
    return llvm::Error::success();
  };
  for (auto [number, entry] : llvm::enumerate(program.entries())) {
    if (entry->num_symbols != 0)
      return createStringError("the program has symbolic sizes; give typical "
                               "arguments with --tune-inputs");
    cantFail(samples->add(
        "with no --tune-inputs, a call on made-up arguments failed", number,
        supply));
  }
  return samples;
}

llvm::Error Samples::forEachCall(function_ref<llvm::Error(Call &)> make) {
  if (llvm::Error error = program.reset())
    return error;
  for (Call &call : calls)
    if (llvm::Error error = make(call))
      return labelled(call.label, std::move(error));
  return llvm::Error::success();
}

llvm::Error Samples::run() {
  return forEachCall([&](Call &call) {
    return program.call(call.entry, call.arguments, call.results);
  });
}

llvm::Error Samples::visitFloats(
    function_ref<void(size_t, size_t, ArrayRef<float>)> visit) {
  return forEachCall([&](Call &call) {
    return thunderc::visitFloats(program, call.entry, call.arguments,
                                 [&](size_t number, ArrayRef<float> result) {
                                   visit(call.entry, number, result);
                                 });
  });
}

Samples::~Samples() {
  for (Call &call : calls)
    program.api().release(call.results.data(), call.results.size());
}

//===- Samples.cpp - The calls that a calibration file describes ----------===//

#include "Quantize/Samples.h"

#include "thunderc/Runtime/Numbers.h"
#include "thunderc/Runtime/Values.h"
#include "thunderc/Target/Descriptor.h"

#include "llvm/ADT/StringExtras.h"

#include <deque>
#include <map>

using namespace thunderc;
using llvm::createStringError;

using Sample = llvm::StringMap<const StoredTensor *>;

namespace {
/// The values of one call, and their memory.
class Arguments {
public:
  Arguments(const Sample &sample, ArrayRef<WeightFile> weights)
      : sample(sample), weights(weights) {}

  llvm::Expected<ArrayRef<thunderc_value>>
  fill(ArrayRef<thunderc_value> expected);

private:
  const StoredTensor *find(StringRef name) const;

  const Sample &sample;
  ArrayRef<WeightFile> weights;
  std::deque<std::vector<thunderc_value>> lists;
  /// The program may write to them.
  std::deque<std::string> copies;
};
} // namespace

const StoredTensor *Arguments::find(StringRef name) const {
  if (const StoredTensor *own = sample.lookup(name))
    return own;
  for (const WeightFile &file : weights)
    for (const StoredTensor &tensor : file.tensors)
      if (tensor.name == name)
        return &tensor;
  return nullptr;
}

llvm::Expected<ArrayRef<thunderc_value>>
Arguments::fill(ArrayRef<thunderc_value> expected) {
  std::vector<thunderc_value> &values = lists.emplace_back(expected);
  for (thunderc_value &value : values) {
    if (value.kind >= THUNDERC_SLICE && value.kind <= THUNDERC_DICT) {
      auto &[items, count] = value.as.collection;
      auto filled = fill({items, count});
      if (!filled)
        return filled;
      items = filled->data();
    } else if (!(value.flags & THUNDERC_CONSTANT) &&
               value.kind >= THUNDERC_TENSOR &&
               value.kind <= THUNDERC_COMPLEX) {
      const StoredTensor *tensor = find(value.name);
      if (!tensor || !tensor->dtype)
        return createStringError(llvm::Twine("there is no tensor for '") +
                                 value.name + "'");
      thunderc_dtype dtype = describeDType(*tensor->dtype);
      char *data = copies.emplace_back(tensor->bytes).data();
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
    }
    value.flags &= THUNDERC_REQUIRES_GRAD | THUNDERC_UNSIGNED;
  }
  return ArrayRef(values);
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

llvm::Error thunderc::runSamples(
    const SideProgram &program, const WeightFile &samples,
    ArrayRef<WeightFile> weights,
    function_ref<void(size_t, size_t, ArrayRef<float>)> visit) {
  auto precedes = [](StringRef a, StringRef b) {
    return a.compare_numeric(b) < 0;
  };
  std::map<StringRef, Sample, decltype(precedes)> byName;
  for (const StoredTensor &tensor : samples.tensors) {
    StringRef name = tensor.name;
    auto [sample, argument] =
        name.contains('.') ? name.rsplit('.') : std::pair(StringRef(), name);
    byName[sample][argument] = &tensor;
  }
  if (byName.empty())
    return createStringError(samples.path + " has no samples");
  auto run = [&](StringRef name, const Sample &sample) -> llvm::Error {
    llvm::Expected<size_t> entry = findEntry(program, name);
    if (!entry)
      return entry.takeError();
    const thunderc_signature &signature = *program.entries()[*entry];
    Arguments arguments(sample, weights);
    auto values =
        arguments.fill({signature.arguments, signature.num_arguments});
    if (!values)
      return values.takeError();
    return program.call(*entry, *values, [&](size_t k, ArrayRef<float> result) {
      visit(*entry, k, result);
    });
  };
  for (const auto &[name, sample] : byName)
    if (llvm::Error error = run(name, sample))
      return createStringError(
          samples.path + (name.empty() ? "" : ", sample '" + name.str() + "'") +
          ": " + toString(std::move(error)));
  return llvm::Error::success();
}

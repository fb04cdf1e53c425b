//===- Packer.cpp - Running `prepare` -------------------------------------===//

#include "Weights/Packer.h"

#include "thunderc/Runtime/Values.h"
#include "thunderc/Runtime/WeightsHeader.h"
#include "thunderc/Target/Descriptor.h"
#include "thunderc/Target/Link.h"

#include "llvm/ADT/ScopeExit.h"

#include <unistd.h>

using namespace thunderc;
using llvm::Error;

static DType dtypeOf(const thunderc_tensor &tensor) {
  auto dtype = DType::Bool;
  while (dtype != DType::C128 &&
         std::bit_cast<uint32_t>(describeDType(dtype)) !=
             std::bit_cast<uint32_t>(tensor.dtype))
    dtype = static_cast<DType>(llvm::to_underlying(dtype) + 1);
  return dtype;
}

Error Packer::bind(ArrayRef<WeightFile> files) {
  const thunderc_signature &signature = *library->api().signature;
  ArrayRef parameters(signature.arguments, signature.num_arguments);
  auto names = llvm::map_to_vector(parameters, [](const thunderc_value &value) {
    return StringRef(value.name);
  });
  llvm::StringMap<WeightMatch> matches;
  if (Error error = matchWeights(files, names).moveInto(matches))
    return error;
  for (auto [name, parameter] : llvm::zip_equal(names, parameters)) {
    auto match = matches.find(name);
    if (match == matches.end())
      return llvm::createStringError("no weights file has a tensor for '" +
                                     name + "'");
    thunderc_tensor tensor = parameter.as.tensor;
    if (Error error = match->second.check(name, dtypeOf(tensor),
                                          ArrayRef(tensor.shape, tensor.ndim)))
      return error;
    tensor.data = const_cast<char *>(match->second.tensor->bytes.data());
    arguments.push_back({.kind = THUNDERC_TENSOR,
                         .flags = THUNDERC_READ_ONLY,
                         .as = {.tensor = tensor}});
  }
  return Error::success();
}

llvm::Expected<Packer> Packer::create(StringRef prepare,
                                      ArrayRef<WeightFile> files) {
  Packer packer;
  std::string reason;
  if (llvm::ErrorOr<int> file = createMemoryFile(prepare)) {
    llvm::scope_exit closeFile([&] { close(*file); });
    try {
      packer.library = std::make_unique<LoadedLibrary>(pathOf(*file));
    } catch (const std::runtime_error &error) {
      reason = error.what();
    }
  } else {
    reason = file.getError().message();
  }
  if (!packer.library)
    return llvm::createStringError(
        "cannot load the code that packs the weights: " + reason);
  if (Error error = packer.bind(files))
    return error;

  const thunderc_signature &signature = *packer.library->api().signature;
  for (const thunderc_value &result :
       ArrayRef(signature.results, signature.num_results)) {
    packer.offsets.push_back(runtime::nextWeightOffset(packer.end));
    packer.end = packer.offsets.back() + runtime::spanBytes(result.as.tensor);
  }
  return packer;
}

Error Packer::pack(OutputFile &output, uint64_t offset) const {
  const thunderc_library &api = library->api();
  ArrayRef expected(api.signature->results, api.signature->num_results);
  // What is used as it is goes from file to file, outside this process.
  for (auto [result, place] : llvm::zip_equal(expected, offsets)) {
    if (!(result.flags & THUNDERC_VIEW))
      continue;
    const thunderc_tensor &weight =
        arguments[result.base - api.signature->arguments].as.tensor;
    if (Error error = output.write(
            offset + place, StringRef(static_cast<const char *>(weight.data),
                                      runtime::spanBytes(weight))))
      return error;
  }

  return output.edit([&](char *contents) -> Error {
    std::vector<thunderc_value> results(expected.size());
    for (auto [result, model, place] :
         llvm::zip_equal(results, expected, offsets)) {
      if (model.flags & THUNDERC_VIEW)
        continue;
      result = {.kind = THUNDERC_TENSOR, .as = model.as};
      result.as.tensor.data = contents + offset + place;
    }
    thunderc_context context = {.size = sizeof(context)};
    thunderc_status status = api.call(arguments.data(), arguments.size(),
                                      results.data(), results.size(), &context);
    api.release(results.data(), results.size());
    if (status == THUNDERC_OK)
      return Error::success();
    return llvm::createStringError(llvm::Twine("cannot pack the weights: ") +
                                   context.message);
  });
}

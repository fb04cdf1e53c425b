//===- Packer.cpp - Running `prepare` -------------------------------------===//

#include "Weights/Packer.h"
#include "Diagnostics/Progress.h"
#include "Weights/Checksums.h"
#include "Weights/Values.h"

#include "thunderc/Runtime/Values.h"
#include "thunderc/Runtime/WeightsHeader.h"
#include "thunderc/Target/Descriptor.h"
#include "thunderc/Target/Link.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Parallel.h"

#include <sys/mman.h>
#include <thread>
#include <unistd.h>

using namespace thunderc;
using llvm::Error;

static DType dtypeOf(const thunderc_tensor &tensor) {
  auto dtype = DType::Bool;
  while (dtype != DType::F8E5M2 &&
         std::bit_cast<uint32_t>(describeDType(dtype)) !=
             std::bit_cast<uint32_t>(tensor.dtype))
    dtype = static_cast<DType>(llvm::to_underlying(dtype) + 1);
  return dtype;
}

Error Packer::bind(ArrayRef<WeightFile> files, const WeightMatches &bound) {
  const thunderc_signature &signature = *library->api().signature;
  ArrayRef parameters(signature.arguments, signature.num_arguments);
  auto names = llvm::map_to_vector(parameters, [](const thunderc_value &value) {
    return WeightName::parse(value.name);
  });
  WeightMatches matches = bound;
  if (bound.empty())
    if (Error error = matchWeights(files, names).moveInto(matches))
      return error;
  for (auto [name, parameter] : llvm::zip_equal(names, parameters)) {
    auto match = matches.find(name.parameter);
    if (match == matches.end() && name.parameter.contains(derivedMark))
      return llvm::createStringError(
          "'" + name.parameter.split(derivedMark).first +
          "' was quantised from its values; compile the model again");
    if (match == matches.end())
      return llvm::createStringError("no weights file has a tensor for '" +
                                     name.label() + "'");
    thunderc_tensor tensor = parameter.as.tensor;
    const StoredTensor &stored = match->second;
    if (Error error = checkWeight(stored, name.parameter, dtypeOf(tensor),
                                  ArrayRef(tensor.shape, tensor.ndim)))
      return error;
    tensor.data = const_cast<char *>(stored.bytes.data());
    if (dtypeOf(tensor) == DType::F32 && stored.dtype != DType::F32)
      tensor.data = widened.emplace_back(widen(stored)).get();
    sources.push_back(stored.bytes);
    arguments.push_back({.kind = THUNDERC_TENSOR,
                         .flags = THUNDERC_READ_ONLY,
                         .as = {.tensor = tensor}});
  }
  return Error::success();
}

llvm::Expected<Packer> Packer::create(StringRef prepare,
                                      ArrayRef<WeightFile> files,
                                      const WeightMatches &bound) {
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
  if (Error error = packer.bind(files, bound))
    return error;

  const thunderc_signature &signature = *packer.library->api().signature;
  for (const thunderc_value &result :
       ArrayRef(signature.results, signature.num_results)) {
    packer.offsets.push_back(runtime::nextWeightOffset(packer.end));
    packer.end = packer.offsets.back() + runtime::spanBytes(result.as.tensor);
  }
  return packer;
}

/// Brings a new file's pages into memory, which is most of the time that
/// packing takes. Left to the kernels, the threads would wait for each other's
/// faults.
static void fetchPages(char *mapping, size_t bytes) {
  constexpr size_t pieceBytes = 8 << 20;
  char *first = __builtin_align_down(mapping, getpagesize());
  llvm::parallelFor(0, llvm::divideCeil(bytes, pieceBytes), [&](size_t piece) {
    size_t start = piece * pieceBytes;
    for (int advice : {MADV_POPULATE_READ, MADV_DONTNEED})
      madvise(first + start, std::min(pieceBytes, bytes - start), advice);
  });
}

/// Into a shared mapping, whose pages then leave this process.
static void copyToFile(char *to, const char *from, size_t bytes) {
  constexpr size_t pieceBytes = 4 << 20;
  llvm::parallelFor(0, llvm::divideCeil(bytes, pieceBytes), [&](size_t piece) {
    size_t start = piece * pieceBytes;
    size_t length = std::min(pieceBytes, bytes - start);
    memcpy(to + start, from + start, length);
    if (length == pieceBytes)
      madvise(__builtin_align_down(to + start, getpagesize()), length,
              MADV_DONTNEED);
  });
}

/// While the result lives, what is written to a shared mapping keeps leaving
/// this process for the file, so that memory does not hold the weights twice.
static std::jthread keepEvicting(char *mapping, size_t bytes) {
  constexpr size_t minBytes = 256 << 20;
  constexpr std::chrono::milliseconds interval(20);
  if (bytes < minBytes)
    return {};
  return std::jthread([=](const std::stop_token &stop) {
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(interval);
      madvise(__builtin_align_down(mapping, getpagesize()), bytes,
              MADV_DONTNEED);
    }
  });
}

Error Packer::pack(char *packed) const {
  Progress progress("packing " + std::to_string(end / 1000000) +
                    " MB of weights");
  fetchPages(packed, end);
  std::jthread evicting = keepEvicting(packed, end);
  const thunderc_library &api = library->api();
  ArrayRef expected(api.signature->results, api.signature->num_results);
  std::vector<thunderc_value> results(expected.size());
  for (auto [result, model, offset] :
       llvm::zip_equal(results, expected, offsets)) {
    if (model.flags & THUNDERC_VIEW) {
      const thunderc_tensor &weight =
          arguments[model.base - api.signature->arguments].as.tensor;
      copyToFile(packed + offset, static_cast<const char *>(weight.data),
                 runtime::spanBytes(weight));
    } else {
      result = {.kind = THUNDERC_TENSOR, .as = model.as};
      result.as.tensor.data = packed + offset;
    }
  }
  thunderc_context context = {.size = sizeof(context)};
  thunderc_status status = api.call(arguments.data(), arguments.size(),
                                    results.data(), results.size(), &context);
  api.release(results.data(), results.size());
  if (status == THUNDERC_OK)
    return Error::success();
  return llvm::createStringError(llvm::Twine("cannot pack the weights: ") +
                                 context.message);
}

Error Packer::pack(OutputFile &output, uint64_t offset,
                   runtime::WeightsHeader &header) const {
  return output.edit([&](char *contents) {
    Error error = pack(contents + offset);
    if (!error && header.hasChecksums) {
      header.checksum = checksumOfMapping({contents + offset, packedBytes()});
      header.sourceChecksum = checksumOfSources(sources);
    }
    return error;
  });
}

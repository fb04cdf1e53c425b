//===- Safetensors.cpp - Reading a safetensors file -----------------------===//
//
// Eight bytes give the length of a JSON header, which gives each tensor's place
// in the data that follows.
//
//===----------------------------------------------------------------------===//

#include "Weights/Safetensors.h"

#include "thunderc/Driver/Diagnostic.h"

#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;
using llvm::StringRef;
namespace json = llvm::json;

/// The limit of the format's own reader.
static constexpr uint64_t maxHeaderBytes = 100'000'000;

template <typename... Args>
static llvm::Error bad(const char *format, Args &&...args) {
  return llvm::createStringError(
      llvm::formatv(format, std::forward<Args>(args)...).str());
}

static std::optional<DType> dtypeNamed(StringRef name) {
  return llvm::StringSwitch<std::optional<DType>>(name)
      .Case("BOOL", DType::Bool)
      .Case("F8_E4M3", DType::F8E4M3)
      .Case("F8_E5M2", DType::F8E5M2)
      .Default(name == name.upper() ? parseDType(name.lower()) : std::nullopt);
}

static llvm::Expected<StoredTensor>
readEntry(const std::string &name, const json::Value &entry, StringRef data) {
  std::string dtypeName;
  std::vector<int64_t> shape, ends;
  json::Path::Root root;
  json::ObjectMapper fields(entry, root);
  auto isNegative = [](int64_t number) { return number < 0; };
  if (!fields || !fields.map("dtype", dtypeName) ||
      !fields.map("shape", shape) || !fields.map("data_offsets", ends) ||
      llvm::any_of(llvm::concat<int64_t>(shape, ends), isNegative) ||
      ends.size() != 2 || ends.front() > ends.back())
    return bad("the header is malformed: '{0}' needs a dtype, a shape and two "
               "ascending data_offsets",
               name);
  if (std::cmp_greater(ends.back(), data.size()))
    return bad("the file is cut short: '{0}' ends at byte {1} of the data, "
               "which has {2}",
               name, ends.back(), data.size());

  StoredTensor tensor{name, dtypeName, dtypeNamed(dtypeName), shape,
                      data.slice(ends.front(), ends.back())};
  if (!tensor.dtype)
    return tensor;
  uint64_t bytes = info(*tensor.dtype).bytes;
  for (uint64_t size : tensor.shape)
    bytes = llvm::SaturatingMultiply(bytes, size);
  if (bytes != tensor.bytes.size())
    return bad("the header is malformed: '{0}' has {1} bytes, but its dtype "
               "and shape need {2}",
               name, tensor.bytes.size(), bytes);
  return tensor;
}

/// The format has neither gaps nor overlaps, so either is a sign of damage.
static llvm::Error checkTiling(std::vector<StoredTensor> &tensors,
                               StringRef data) {
  llvm::sort(tensors, [](const StoredTensor &a, const StoredTensor &b) {
    return std::pair(a.bytes.begin(), a.bytes.end()) <
           std::pair(b.bytes.begin(), b.bytes.end());
  });
  const char *end = data.begin();
  for (const StoredTensor &tensor : tensors) {
    if (tensor.bytes.begin() != end)
      return bad("the header is malformed: '{0}' starts at byte {1} of the "
                 "data, expected {2}",
                 tensor.name, tensor.bytes.begin() - data.begin(),
                 end - data.begin());
    end = tensor.bytes.end();
  }
  if (end != data.end())
    return bad("the header is malformed: it leaves the last {0} bytes to no "
               "tensor",
               data.end() - end);
  return llvm::Error::success();
}

/// `save_model` stores tied weights once, and the other names as metadata.
static void addAliases(WeightFile &file, const json::Object &metadata) {
  llvm::StringMap<size_t> stored;
  for (auto [index, tensor] : llvm::enumerate(file.tensors))
    stored[tensor.name] = index;
  for (const auto *entry : json::sortedElements(metadata))
    if (std::optional<StringRef> name = entry->second.getAsString();
        name && stored.contains(*name) && !stored.contains(entry->first))
      file.aliases.emplace_back(file.tensors[stored[*name]]).name =
          entry->first.str();
}

llvm::Error thunderc::readSafetensors(StringRef bytes, WeightFile &file) {
  if (bytes.size() < sizeof(uint64_t))
    return bad("the file is cut short: it has only {0} bytes", bytes.size());
  uint64_t length = llvm::support::endian::read64le(bytes.data());
  StringRef rest = bytes.drop_front(sizeof(uint64_t));
  if (length > maxHeaderBytes)
    return bad("not a safetensors file: its header would have {0} bytes",
               length);
  if (length > rest.size())
    return bad("the file is cut short: its header needs {0} bytes, and has {1}",
               length, rest.size());
  std::optional<json::Object> header = parseJsonObject(rest.take_front(length));
  if (!header)
    return bad("the header is malformed: it is not a JSON object");

  StringRef data = rest.drop_front(length);
  for (const auto *entry : json::sortedElements(*header))
    if (entry->first != "__metadata__")
      if (llvm::Error error = readEntry(entry->first.str(), entry->second, data)
                                  .moveInto(file.tensors.emplace_back()))
        return error;
  if (llvm::Error error = checkTiling(file.tensors, data))
    return error;
  if (const json::Object *metadata = header->getObject("__metadata__"))
    addAliases(file, *metadata);
  return llvm::Error::success();
}

std::string thunderc::writeSafetensors(llvm::ArrayRef<StoredTensor> tensors) {
  json::Object header;
  std::string data;
  for (const StoredTensor &tensor : tensors) {
    header[tensor.name] = json::Object{
        {"dtype", tensor.dtypeName},
        {"shape", tensor.shape},
        {"data_offsets", {data.size(), data.size() + tensor.bytes.size()}}};
    data += tensor.bytes;
  }
  std::string text = llvm::formatv("{0}", json::Value(std::move(header)));
  text.resize(llvm::alignTo(text.size(), sizeof(uint64_t)), ' ');
  std::string length(sizeof(uint64_t), 0);
  llvm::support::endian::write64le(length.data(), text.size());
  return length + text + data;
}

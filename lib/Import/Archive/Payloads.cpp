//===- Payloads.cpp - A program's own tensors -----------------------------===//

#include "Archive/Payloads.h"

#include "Archive/Schema.h"
#include "thunderc/Import/Archive.h"
#include "thunderc/Prims/Types.h"

namespace thunderc::importer::archive {
using namespace syntax;

/// How far a stride of 0 may make a tensor grow beyond its storage.
static constexpr uint64_t maxExpandedBytes = 1 << 30;

static int64_t natural(const Node &json) {
  int64_t value = integerOf(get(json, "as_int"));
  if (value < 0)
    refuseAt(json.loc, "expected a number that is not negative");
  return value;
}

static Payload readPayload(const Node &json, StringRef folder) {
  Payload payload{.path = (folder + textOf(get(json, "path_name"))).str(),
                  .isPickle = flagOf(get(json, "use_pickle"))};
  if (payload.isPickle)
    return payload;
  const Node &type = get(json, "tensor_meta");
  if (layoutName(get(type, "layout")) != "strided")
    return payload;
  payload.dtype = parseDType(dtypeName(get(type, "dtype")));
  payload.offset = natural(get(type, "storage_offset"));
  for (const Node &size : array(get(type, "sizes")))
    payload.sizes.push_back(natural(size));
  for (const Node &stride : array(get(type, "strides")))
    payload.strides.push_back(natural(stride));
  if (payload.sizes.size() != payload.strides.size() ||
      payload.sizes.size() > prims::TensorType::maxRank)
    refuseAt(type.loc, "expected as many strides as sizes, and at most {0}",
             prims::TensorType::maxRank);
  return payload;
}

std::map<std::string, Payload> readPayloads(Package &package,
                                            StringRef program) {
  std::map<std::string, Payload> payloads;
  for (StringRef kind : {"weights", "constants"}) {
    std::string folder = ("data/" + kind + "/").str();
    Node index =
        package.readJson(folder + program + "_" + kind + "_config.json");
    for (const Node &entry : members(get(index, "config"))) {
      Payload payload = readPayload(entry, folder);
      payload.isInStateDict = kind == "weights";
      // Tensors with no values all name one empty file, but are not tied.
      if (!payload.isPickle && package.isEmpty(payload.path))
        payload.path.clear();
      payloads[entry.key] = std::move(payload);
    }
  }
  return payloads;
}

/// Copies the elements to `to`, in row-major order, and moves it past them.
static void gather(char *&to, const char *from, size_t elementBytes,
                   ArrayRef<int64_t> sizes, ArrayRef<int64_t> strides) {
  if (sizes.empty()) {
    to = std::copy_n(from, elementBytes, to);
    return;
  }
  for (int64_t index = 0; index < sizes.front(); ++index)
    gather(to, from + index * strides.front() * elementBytes, elementBytes,
           sizes.drop_front(), strides.drop_front());
}

static StoredTensor view(StringRef key, const Payload &payload,
                         const ZipFile &storage) {
  const DTypeInfo &dtype = info(*payload.dtype);
  StoredTensor tensor{.dtypeName = dtype.torchName.str(),
                      .dtype = payload.dtype,
                      .shape = payload.sizes,
                      .isInStateDict = payload.isInStateDict};
  if (llvm::is_contained(payload.sizes, 0))
    return tensor;
  uint64_t count = 1, last = payload.offset;
  bool isRowMajor = true;
  for (auto [size, stride] : llvm::zip(llvm::reverse(payload.sizes),
                                       llvm::reverse(payload.strides))) {
    isRowMajor &= size == 1 || std::cmp_equal(stride, count);
    count = llvm::SaturatingMultiply<uint64_t>(count, size);
    last = llvm::SaturatingMultiplyAdd<uint64_t>(size - 1, stride, last);
  }
  require(last < storage.bytes.size() / dtype.bytes,
          "this archive is damaged: '{0}' reaches beyond the {1} bytes of "
          "'{2}'; save it again",
          key, storage.bytes.size(), payload.path);
  tensor.bytes = tensor.span = storage.bytes.slice(payload.offset * dtype.bytes,
                                                   (last + 1) * dtype.bytes);
  tensor.owners = {storage.copy};
  if (isRowMajor)
    return tensor;

  require(count <= (tensor.span.size() + maxExpandedBytes) / dtype.bytes,
          "'{0}' is expanded to more than {1} MiB beyond its storage; expand "
          "it in `forward` instead",
          key, maxExpandedBytes >> 20);
  std::shared_ptr copy =
      llvm::WritableMemoryBuffer::getNewUninitMemBuffer(count * dtype.bytes);
  require(copy != nullptr, "out of memory for '{0}'", key);
  char *to = copy->getBufferStart();
  gather(to, tensor.span.data(), dtype.bytes, payload.sizes, payload.strides);
  tensor.bytes = tensor.owners.emplace_back(copy)->getBuffer();
  return tensor;
}

static std::vector<StoredTensor> readTensors(Package &package,
                                             StringRef program) {
  std::map<std::string, Payload> payloads = readPayloads(package, program);
  std::erase_if(payloads, [](const auto &entry) {
    const Payload &payload = entry.second;
    return !payload.dtype ||
           (payload.path.empty() && !llvm::is_contained(payload.sizes, 0));
  });
  llvm::StringSet<> paths;
  for (const auto &[key, payload] : payloads)
    if (!payload.path.empty())
      paths.insert(payload.path);
  llvm::StringMap<ZipFile> storages = package.readFiles(paths);

  std::map<Payload, StoredTensor> distinct;
  std::vector<StoredTensor> tensors;
  for (const auto &[key, payload] : payloads) {
    auto [place, isNew] = distinct.try_emplace(payload);
    if (isNew)
      place->second = view(key, payload, storages.lookup(payload.path));
    tensors.emplace_back(place->second).name = key;
  }
  return tensors;
}

} // namespace thunderc::importer::archive

llvm::Expected<std::vector<thunderc::StoredTensor>>
thunderc::readArchiveTensors(llvm::StringRef archive,
                             const ImportOptions &options) {
  try {
    importer::archive::Package package(archive);
    return package.reportingDamage(
        [&] { return readTensors(package, package.choose(options)); });
  } catch (const importer::Refusal &refusal) {
    return llvm::createStringError(refusal.message);
  }
}

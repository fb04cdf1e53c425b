//===- WeightFiles.cpp - What --weights may name --------------------------===//

#include "Weights/Safetensors.h"

#include "thunderc/Driver/Diagnostic.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <deque>

using namespace thunderc;
using llvm::createStringError;
using llvm::Error;
using llvm::StringRef;
namespace fs = llvm::sys::fs;
namespace json = llvm::json;
namespace path = llvm::sys::path;

/// What transformers ties to the table of embeddings, and leaves out of a
/// checkpoint.
static constexpr llvm::StringLiteral tiedToEmbeddings[] = {
    "lm_head.weight",
    "lm_head.decoder.weight",
    "proj_out.weight",
    "cls.predictions.decoder.weight",
    "vocab_projector.weight",
    "encoder.embed_tokens.weight",
    "decoder.embed_tokens.weight",
    "model.encoder.embed_tokens.weight",
    "model.decoder.embed_tokens.weight"};

static std::string within(StringRef folder, const llvm::Twine &name) {
  llvm::SmallString<128> result(folder);
  path::append(result, name);
  return result.str().str();
}

/// Maps the file, and adds it to the sources.
static llvm::Expected<StringRef> map(const std::string &name,
                                     WeightFile &file) {
  auto memory = llvm::MemoryBuffer::getFile(name, /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  if (!memory)
    return createStringError("cannot read '" + name +
                             "': " + memory.getError().message());
  return file.sources.emplace_back(std::move(*memory))->getBuffer();
}

static llvm::Expected<json::Object> mapJson(const std::string &name,
                                            WeightFile &file) {
  llvm::Expected<StringRef> text = map(name, file);
  if (!text)
    return text.takeError();
  if (std::optional<json::Object> object = parseJsonObject(*text))
    return std::move(*object);
  return createStringError(name + ": it is not a JSON object");
}

/// A safetensors file, or with `options`, perhaps an archive.
static llvm::Expected<WeightFile> openOne(const std::string &name,
                                          const ImportOptions *options) {
  WeightFile file{.path = name};
  llvm::Expected<StringRef> bytes = map(name, file);
  if (!bytes)
    return bytes.takeError();
  if (options && isArchive(*bytes))
    file.kind = WeightFile::Kind::Archive;
  if (Error error =
          file.kind == WeightFile::Kind::Archive
              ? readArchiveTensors(*bytes, *options).moveInto(file.tensors)
              : readSafetensors(*bytes, file))
    return createStringError(
        name + ": " +
        (file.kind == WeightFile::Kind::Archive && !name.ends_with(".pt2")
             ? "not a safetensors file: "
             : "") +
        toString(std::move(error)));
  for (StoredTensor &tensor :
       llvm::concat<StoredTensor>(file.tensors, file.aliases)) {
    tensor.file = name;
    tensor.owners.push_back(file.sources.front());
  }
  return file;
}

/// The file itself may be a link, as it is in Hugging Face's cache.
static bool staysInside(StringRef folder, StringRef name) {
  llvm::SmallString<128> outer, inner;
  if (name.contains('\0') || path::is_absolute(name) ||
      llvm::is_contained(llvm::split(name, '/'), ".."))
    return false;
  // A folder that is missing is reported when the file is read.
  return fs::real_path(within(folder, "."), outer) ||
         fs::real_path(within(folder, "./" + path::parent_path(name)), inner) ||
         (inner + "/").str().starts_with((outer.str().rtrim('/') + "/").str());
}

static Error readIndex(const std::string &index, WeightFile &file) {
  llvm::Expected<json::Object> object = mapJson(index, file);
  if (!object)
    return object.takeError();
  std::map<std::string, std::string> shardOf;
  json::Path::Root root;
  if (const json::Value *places = object->get("weight_map");
      !places || !fromJSON(*places, shardOf, root))
    return createStringError(
        index + ": an index needs a 'weight_map' from tensors to files");

  StringRef folder = path::parent_path(index);
  std::map<StringRef, llvm::StringMap<const StoredTensor *>> contents;
  std::deque<WeightFile> shards;
  for (const auto &[name, shard] : shardOf) {
    auto [content, isNew] = contents.try_emplace(shard);
    if (isNew) {
      std::string place = within(folder, shard);
      if (!staysInside(folder, shard))
        return createStringError(index + ": '" + shard +
                                 "' is outside the index's folder; put the "
                                 "files beside the index");
      if (fs::exists(place) && !fs::is_regular_file(place))
        return createStringError(index + ": '" + shard + "' is not a file");
      if (Error error = openOne(place, nullptr).moveInto(shards.emplace_back()))
        return error;
      for (const StoredTensor &tensor : shards.back().tensors)
        content->second[tensor.name] = &tensor;
      llvm::append_range(file.sources, shards.back().sources);
      for (const StoredTensor &alias : shards.back().aliases)
        if (!shardOf.contains(alias.name))
          file.aliases.push_back(alias);
    }
    const StoredTensor *tensor = content->second.lookup(name);
    if (!tensor)
      return createStringError(index + ": '" + name + "' is not in '" + shard +
                               "', where the index puts it; download the "
                               "checkpoint again");
    file.tensors.push_back(*tensor);
  }
  return Error::success();
}

/// The table is the one matrix that has a row for each word.
static Error tieEmbeddings(const std::string &configPath, WeightFile &file) {
  if (!fs::is_regular_file(configPath))
    return Error::success();
  llvm::Expected<json::Object> config = mapJson(configPath, file);
  if (!config)
    return config.takeError();
  auto tables = llvm::filter_to_vector(
      llvm::make_pointer_range(file.tensors), [&](const StoredTensor *tensor) {
        return tensor->shape.size() == 2 &&
               tensor->shape[0] == config->getInteger("vocab_size");
      });
  if (tables.size() != 1 ||
      !config->getBoolean("tie_word_embeddings").value_or(true))
    return Error::success();
  for (StringRef name : tiedToEmbeddings)
    if (llvm::none_of(llvm::concat<StoredTensor>(file.tensors, file.aliases),
                      [&](auto &tensor) { return tensor.name == name; }))
      file.aliases.emplace_back(*tables.front()).name = name;
  return Error::success();
}

static llvm::Expected<std::string> findInFolder(StringRef folder) {
  for (StringRef stem : {"model", "diffusion_pytorch_model"})
    for (StringRef ending : {".safetensors", ".safetensors.index.json"})
      if (std::string name = within(folder, stem + ending);
          fs::is_regular_file(name))
        return name;
  bool hasPickles = fs::exists(within(folder, "pytorch_model.bin")) ||
                    fs::exists(within(folder, "pytorch_model.bin.index.json"));
  return createStringError(
      folder +
      ": this folder has neither model.safetensors nor "
      "model.safetensors.index.json" +
      (hasPickles ? ", and its pytorch_model.bin is never unpickled; write the "
                    "model again with save_pretrained"
                  : ""));
}

llvm::Expected<WeightFile> WeightFile::open(const std::string &given,
                                            const ImportOptions &options) {
  std::string name = given;
  bool isFolder = fs::is_directory(given);
  if (isFolder)
    if (Error error = findInFolder(given).moveInto(name))
      return error;
  bool isIndex = name.ends_with(".json");
  WeightFile file{.path = name};
  if (Error error = isIndex ? readIndex(name, file)
                            : openOne(name, &options).moveInto(file))
    return error;
  if (isFolder || isIndex)
    if (Error error =
            tieEmbeddings(within(path::parent_path(name), "config.json"), file))
      return error;
  return file;
}

//===- Functionalized.cpp - The arguments of auto_functionalized ----------===//

#include "Interpreter/Functionalized.h"

#include "Table/Table.h"

#include "thunderc/Prims/Limits.h"

namespace thunderc::importer {

Unwrapped unwrapArguments(const Schema &schema, const Arguments &given,
                          bool clones) {
  llvm::StringMap<Object> keywords;
  for (const auto &[keyword, value] : given.keywords)
    keywords[keyword] = value;
  auto copied = [&](const Object &value) {
    return mapTensors(value,
                      [&](Tensor x) { return clones ? layoutLike(x, x) : x; });
  };
  auto copies = copied(keywords.lookup("_all_bases"))
                    .as<std::optional<SmallVector<Object, 2>>>()
                    .value_or(SmallVector<Object, 2>());
  // The view of a base that the keywords with this prefix describe.
  auto view = [&](const std::string &prefix) -> Object {
    auto field = [&](const char *name) {
      return keywords.lookup(prefix + name);
    };
    auto index = field("_base_index").as<MaybeInt>();
    if (!index)
      return {};
    require(*index >= 0 && *index < std::ssize(copies), "there is no base {0}",
            *index);
    const Object &base = copies[*index];
    if (!field("_slice_dim").isNone())
      return call("aten.slice", {base, field("_slice_dim"),
                                 field("_slice_start"), field("_slice_end")});
    if (!field("_size").isNone())
      return call("aten.as_strided", {base, field("_size"), field("_stride"),
                                      field("_storage_offset")});
    return base;
  };
  Arguments arguments;
  for (const Parameter &parameter : schema.parameters()) {
    std::string prefix = "_" + parameter.name.str();
    Object value = keywords.lookup(parameter.name);
    if (!parameter.spelling.contains('!')) {
      if (!keywords.contains(parameter.name))
        continue;
    } else if (!keywords.contains("_all_bases")) {
      value = copies.emplace_back(copied(value));
    } else if (auto length =
                   keywords.lookup(prefix + "_length").as<MaybeInt>()) {
      require(*length <= limits::items, "a list of {0} tensors is too long",
              *length);
      value = llvm::map_to_vector<2>(dimRange(0, *length), [&](int64_t k) {
        return view(prefix + "_" + std::to_string(k));
      });
    } else {
      value = view(prefix);
    }
    arguments.keywords.emplace_back(parameter.name, value);
  }
  return {arguments, copies};
}

} // namespace thunderc::importer

//===- Object.cpp - What a name in a trace stands for ---------------------===//

#include "Values/Object.h"
#include "Values/Sizes/Sizes.h"
#include "thunderc/Prims/Limits.h"

#include "llvm/ADT/StringSwitch.h"

namespace thunderc::importer {

Object::Object(Collection collection) {
  // Collections share their items, so a few lines could make a vast one.
  for (const Object &item : collection.items) {
    weight += item.weight;
    depth = std::max(depth, item.depth + 1);
    require(weight <= limits::values && depth <= maxNesting,
            "a collection may hold {0} values, nested {1} deep", limits::values,
            maxNesting);
  }
  payload = std::make_shared<const Collection>(std::move(collection));
}

std::optional<ArrayRef<Object>> Object::sequence() const {
  const auto *collection = getIf<Collection>();
  if (!collection || collection->kind == Tree::Kind::Dict)
    return std::nullopt;
  return collection->items;
}

std::string Object::describe() const {
  if (const auto *tensor = getIf<Tensor>())
    return tensor->describe();
  if (const auto *dtype = getIf<DType>())
    return llvm::formatv("the dtype {0}", *dtype);
  if (const auto *text = getIf<std::string>())
    return "the string '" + *text + "'";
  if (const auto *symbol = getIf<Symbol>())
    return symbol->name;
  if (const auto *argument = getIf<OpaqueArgument>())
    return "'" + argument->tree->name +
           "', whose type the trace does not give; print it with FX's "
           "print_readable(), or with all of Thunder's comments";
  if (auto items = sequence())
    return llvm::formatv("a sequence of length {0}", items->size());
  return getIf<Collection>()     ? "a dict"
         : getIf<Slice>()        ? "a slice"
         : getIf<MemoryFormat>() ? "a memory format"
         : isNone()              ? "None"
                                 : "a graph";
}

void Object::isNot(StringRef description) const {
  refuse("expected {0}, but got {1}", description, describe());
}

template <typename T>
const T &Object::get(StringRef description) const {
  if (const T *result = getIf<T>())
    return *result;
  isNot(description);
}

Number Object::constant(StringRef description) const {
  const auto &tensor = get<Tensor>(description);
  if (!tensor.isNumber())
    isNot(description);
  std::optional<Number> number = tensor.constant();
  if (!number)
    refuse("{0} that is known only at run time is not supported here",
           description);
  return *number;
}

void Object::read(Tensor &result) const { result = get<Tensor>("a tensor"); }
void Object::read(DType &result) const { result = get<DType>("a dtype"); }
void Object::read(Expr &result) const {
  const auto *number = getIf<Tensor>();
  result = number && number->isNumber() && number->is(Integers) &&
                   !number->constant()
               ? sizeOf(*number)
               : as<int64_t>();
}
void Object::read(bool &result) const { result = as<int64_t>() != 0; }

void Object::read(int64_t &result) const {
  Number number = constant("an int");
  if (const auto *integer = std::get_if<int64_t>(&number))
    result = *integer;
  else if (const auto *flag = std::get_if<bool>(&number))
    result = *flag;
  else
    isNot("an int");
}

void Object::read(double &result) const {
  std::complex<double> number = toComplex(constant("a float"));
  if (number.imag() != 0)
    isNot("a float");
  result = number.real();
}

void Object::read(MemoryFormat &result) const {
  result = get<MemoryFormat>("a memory format");
}

void Object::read(StringRef &result) const {
  result = get<std::string>("a string");
}

Object mapTensors(const Object &value, function_ref<Tensor(Tensor)> change) {
  if (const auto *tensor = value.getIf<Tensor>())
    return change(*tensor);
  if (std::optional<ArrayRef<Object>> items = value.sequence())
    return llvm::map_to_vector<2>(
        *items, [&](const Object &item) { return mapTensors(item, change); });
  return value;
}

Object fromLiteral(const syntax::Node::Literal &literal) {
  return std::visit(
      llvm::makeVisitor([](std::monostate) { return Object(); },
                        [](const auto &value) { return Object(value); }),
      literal);
}

static std::optional<DType> dtypeNamed(StringRef name) {
  // Thunder marks a weak dtype with an underscore.
  name.consume_back("_");
  return llvm::StringSwitch<std::optional<DType>>(name)
      .Case("bool8", DType::Bool)
      .Case("short", DType::I16)
      .Case("int", DType::I32)
      .Case("long", DType::I64)
      .Case("half", DType::F16)
      .Case("float", DType::F32)
      .Case("double", DType::F64)
      .Case("cfloat", DType::C64)
      .Case("cdouble", DType::C128)
      .Default(parseDType(name));
}

std::optional<Object> builtinConstant(StringRef name) {
  if (name == "inf" || name == "math.inf" || name == "torch.inf")
    return infinity;
  if (name == "nan" || name == "math.nan" || name == "torch.nan")
    return notANumber;
  // Thunder makes up a name for an object that it cannot print.
  if (llvm::is_contained({"...", "bool", "int", "float", "complex"}, name) ||
      name.starts_with("_torch_") || name.starts_with("torch.ops."))
    return Symbol{name.str()};

  auto [scope, field] = name.rsplit('.');
  if (!llvm::is_contained(
          {"torch", "dtypes", "thunder.dtypes", "dtypes.thunder.dtypes"},
          scope) ||
      field.empty())
    return std::nullopt;
  if (std::optional<DType> dtype = dtypeNamed(field))
    return *dtype;
  return llvm::StringSwitch<Object>(field)
      .Case("preserve_format", MemoryFormat::Preserve)
      .Case("contiguous_format", MemoryFormat::Contiguous)
      .Case("channels_last", MemoryFormat::ChannelsLast)
      .Case("channels_last_3d", MemoryFormat::ChannelsLast3d)
      .Default(Symbol{name.str()});
}

} // namespace thunderc::importer

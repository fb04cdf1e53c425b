//===- Table.cpp - The operations that a trace may call -------------------===//

#include "Table/Table.h"

namespace thunderc::importer {

const Schema &Row::schema() const {
  if (!parsed)
    parsed = std::make_unique<Schema>(text);
  return *parsed;
}

Object pointwise(ArrayRef<Tensor> operands, DTypeKinds accepts,
                 Promotion promotion,
                 function_ref<Object(ArrayRef<Tensor>)> body) {
  Exprs shape = broadcastShape(operands);
  DType common = commonType(operands);
  if (promotion == Promotion::ToFloat)
    common = floatType(common);
  requireKind(common, accepts);

  DType working = promotion == Promotion::Exact ? common : computeType(common);
  Tensors models, inputs;
  for (const Tensor &operand : operands) {
    bool staysWide = promotion == Promotion::WideScalars &&
                     operand.rank() == 0 &&
                     (operand.isNumber() || !models.empty());
    models.push_back(operand.to(staysWide ? working : common));
    inputs.push_back(models.back().to(working));
  }
  return mapTensors(body(inputs), [&](Tensor result) {
    if (result.dtype() == working)
      result = result.to(common);
    return elementwiseLayout(result.expand(shape), models);
  });
}

static Object runPointwise(const Row &row,
                           llvm::MutableArrayRef<Object> arguments) {
  SmallVector<Object *> promoted;
  Tensors operands, scalars;
  for (auto [parameter, argument] :
       llvm::zip_equal(row.schema().parameters(), arguments)) {
    if (argument.isNone())
      continue;
    if (parameter.type == Parameter::Type::Tensor) {
      promoted.push_back(&argument);
      operands.push_back(argument.as<Tensor>());
    } else if (parameter.type == Parameter::Type::Scalar) {
      scalars.push_back(argument.as<Tensor>());
    }
  }
  return pointwise(
      operands, row.accepts, row.promotion, [&](ArrayRef<Tensor> inputs) {
        for (auto [argument, input] : llvm::zip_equal(promoted, inputs))
          *argument = input;
        Object result = row.body(arguments);
        for (const Tensor &scalar : scalars)
          requireFits(scalar, inputs.front().dtype());
        return result;
      });
}

Object Row::run(llvm::MutableArrayRef<Object> arguments) const {
  if (kind == Kind::Pointwise)
    return runPointwise(*this, arguments);
  Object result = body(arguments);
  return kind == Kind::Contiguous ? mapTensors(result, contiguousCopy) : result;
}

void Table::insert(Row row) {
  const Row &stored = rows.emplace_back(std::move(row));
  for (StringRef name : llvm::split(stored.text.split('(').first, '|')) {
    auto [operation, overloads] = splitOverload(name.trim());
    for (StringRef overload : llvm::split(overloads.trim("{}"), ','))
      index[operation].push_back(
          {overload.empty() ? "default" : overload, &stored});
  }
}

StringRef Table::withRank(StringRef schema, int64_t rank) {
  std::string &text = schemas.emplace_back(schema);
  llvm::replace(text, '#', static_cast<char>('0' + rank));
  return text;
}

void Table::exclude(StringRef names, StringRef reason) {
  for (StringRef name : llvm::split(names, '|'))
    excluded[name] = reason;
}

ArrayRef<Table::Overload> Table::overloads(StringRef name) const {
  auto found = index.find(name);
  if (found == index.end())
    found = index.find(aliases.lookup(name));
  return found == index.end() ? ArrayRef<Overload>() : found->second;
}

std::vector<StringRef> Table::names() const {
  std::vector<StringRef> result;
  llvm::append_range(result, index.keys());
  llvm::append_range(result, aliases.keys());
  llvm::sort(result);
  return result;
}

std::pair<StringRef, StringRef> splitOverload(StringRef name) {
  size_t dot = name.find('.', name.find('.') + 1);
  return {name.take_front(dot), name.substr(dot).substr(1)};
}

} // namespace thunderc::importer

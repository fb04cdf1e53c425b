//===- Object.h - What a name in a trace stands for -------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_VALUES_OBJECT_H
#define THUNDERC_IMPORT_VALUES_OBJECT_H

#include "Syntax/Syntax.h"
#include "Values/Tensor.h"
#include "thunderc/Prims/Signature.h"

namespace thunderc::importer {

class Object;

/// A Python object that is known only by its name: `torch.strided`, `...`.
struct Symbol {
  std::string name;
};

struct Slice {
  std::optional<Expr> start, stop, step;
};

struct Collection {
  Tree::Kind kind = Tree::Kind::Tuple;
  std::vector<Object> items;
  /// A dict has one for each item.
  std::vector<std::string> keys;
};

/// An argument whose type the trace has not given, or that it has yet to
/// unpack.
struct OpaqueArgument {
  Tree *tree;
};

class Object {
public:
  /// None.
  Object() = default;
  Object(std::nullopt_t) {}
  /// A tensor, a number or a size.
  template <std::convertible_to<Tensor> T>
  Object(T tensor) : payload(Tensor(tensor)) {}
  Object(DType dtype) : payload(dtype) {}
  Object(MemoryFormat format) : payload(format) {}
  Object(std::string text) : payload(std::move(text)) {}
  Object(StringRef text) : payload(text.str()) {}
  Object(const char *text) : payload(std::string(text)) {}
  Object(Symbol symbol) : payload(std::move(symbol)) {}
  Object(const Slice &slice) : payload(std::make_shared<const Slice>(slice)) {}
  Object(const syntax::Graph *graph) : payload(graph) {}
  Object(OpaqueArgument argument) : payload(argument) {}
  /// Refuses one that is too deep or too large.
  Object(Collection collection);
  template <typename T>
  Object(const std::optional<T> &value)
      : Object(value ? Object(*value) : Object()) {}
  template <typename T>
  Object(const llvm::SmallVectorImpl<T> &items) : Object(ArrayRef(items)) {}
  template <typename T>
  Object(ArrayRef<T> items)
      : Object(Collection{.items = {items.begin(), items.end()}}) {}

  bool isNone() const { return payload.index() == 0; }
  /// Null unless it holds a T.
  template <typename T>
  const T *getIf() const {
    if constexpr (llvm::is_one_of<T, Collection, Slice>()) {
      auto *shared = std::get_if<std::shared_ptr<const T>>(&payload);
      return shared ? shared->get() : nullptr;
    } else {
      return std::get_if<T>(&payload);
    }
  }
  /// The items of a tuple or a list.
  std::optional<ArrayRef<Object>> sequence() const;

  /// Converts to Tensor, int64_t, double, bool, Expr, DType, MemoryFormat,
  /// StringRef or Object, or to a std::optional or a SmallVector of those.
  /// Refuses if it cannot.
  template <typename T>
  T as() const {
    T result;
    read(result);
    return result;
  }

  /// For messages: "a tensor of type float32[2, 3]", "the int 3".
  std::string describe() const;

private:
  void read(Tensor &result) const;
  void read(int64_t &result) const;
  void read(double &result) const;
  void read(bool &result) const;
  void read(Expr &result) const;
  void read(DType &result) const;
  void read(MemoryFormat &result) const;
  void read(StringRef &result) const;
  void read(Object &result) const { result = *this; }
  template <typename T>
  void read(std::optional<T> &result) const {
    if (!isNone())
      result = as<T>();
  }
  template <typename T, unsigned N>
  void read(SmallVector<T, N> &result) const {
    if (!sequence())
      isNot("a list");
    for (const Object &item : sequence().value_or(ArrayRef<Object>()))
      result.push_back(item.as<T>());
  }
  template <typename T>
  const T &get(StringRef description) const;
  Number constant(StringRef description) const;
  [[noreturn]] void isNot(StringRef description) const;

  std::variant<std::monostate, Tensor, DType, MemoryFormat, std::string, Symbol,
               std::shared_ptr<const Slice>, std::shared_ptr<const Collection>,
               const syntax::Graph *, OpaqueArgument>
      payload;
  /// How many values it holds at any depth, and how deep they lie.
  uint32_t weight = 1, depth = 0;
};

/// What a call passes.
struct Arguments {
  SmallVector<Object, 4> positional;
  SmallVector<std::pair<StringRef, Object>, 0> keywords;
};

/// Changes a tensor, or each tensor in a sequence.
Object mapTensors(const Object &value, function_ref<Tensor(Tensor)> change);
Object fromLiteral(const syntax::Node::Literal &literal);
/// What a name means if the trace does not define it: `torch.float32`, `inf`.
std::optional<Object> builtinConstant(StringRef name);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_VALUES_OBJECT_H

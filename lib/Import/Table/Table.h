//===- Table.h - The operations that a trace may call -----------*- C++ -*-===//
//
// To add an operation, add a row to its family's file under Operations/:
//
//   table.add("aten.trace(Tensor self)", [](Tensor x) { return ...; });
//
// The schema is PyTorch's, with or without its `-> ...`. One row may serve
// several names: "aten.lt.{Tensor,Scalar}|aten.less.Tensor(...)". A name with
// no overload is `.default`. A Python number may be passed for a Tensor.
//
// The lambda takes the parameters in order, as any type that Object::as gives,
// and may leave out trailing ones: Tensor for Tensor and Scalar (or double, if
// it must be a constant), Expr and Exprs for sizes, int64_t and Ints for other
// ints, std::optional for `?`. It returns a Tensor, Tensors, an Object or
// nothing, and reports eager's errors with require() and refuse(); the
// operation's name and place are added to the message. Tensor.h has what it is
// written in.
//
// `op_`, `op.out`, `op_copy` and `_foreach_op` derive from the row for `op`. A
// new family's file defines `void addFamily(Table &)` and gets a line in
// Operations/Families.def.
//
// Namespaces: `aten` and `prims` are PyTorch's. `thunder` is for Thunder's
// prims where they differ from primTorch's; `torch`, `functional` and `method`
// for Python's functions where they differ from ATen's; and `python` for bare
// names. See Callee.h.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_TABLE_TABLE_H
#define THUNDERC_IMPORT_TABLE_TABLE_H

#include "Table/Schema.h"
#include "Values/Sizes/Sizes.h"

#include "llvm/ADT/StringMap.h"

#include <deque>
#include <functional>

namespace thunderc::importer {

// For the parameters of rows.
using MaybeTensor = std::optional<Tensor>;
using MaybeInt = std::optional<int64_t>;
using MaybeFormat = std::optional<MemoryFormat>;
using MaybeDType = std::optional<DType>;

/// The dtype in which a pointwise row receives its Tensor arguments.
enum class Promotion : uint8_t {
  /// Their common dtype, but f32 for the 16-bit floats.
  Widen,
  /// Likewise, but bools and integers become f32.
  ToFloat,
  /// Their common dtype.
  Exact,
  /// As Widen, but a scalar is not rounded to a 16-bit float first, unless it
  /// is a tensor and the first operand. So eager multiplies and divides.
  WideScalars,
};

struct Row {
  enum class Kind : uint8_t { Contiguous, LaidOut, View, Pointwise };

  StringRef text;
  Kind kind;
  std::function<Object(ArrayRef<Object>)> body;
  DTypeKinds accepts = AnyKind;
  Promotion promotion = Promotion::Widen;
  /// Parsed on first use: a trace needs few rows, and start-up time counts.
  mutable std::unique_ptr<Schema> parsed = nullptr;

  const Schema &schema() const;
  /// Takes a value for each of the schema's parameters.
  Object run(llvm::MutableArrayRef<Object> arguments) const;
};

class Table {
public:
  struct Overload {
    StringRef name;
    const Row *row;
  };

  /// The table of every family. Each thread has its own.
  static const Table &get();

  /// An operation whose results are new, contiguous tensors.
  template <typename F>
  void add(StringRef schema, F body) {
    insert({schema, Row::Kind::Contiguous, adapt(body)});
  }
  /// One whose results are taken as they are, so it gives them their layout.
  template <typename F>
  void laidOut(StringRef schema, F body) {
    insert({schema, Row::Kind::LaidOut, adapt(body)});
  }
  /// One whose results are, or may be, views of its first argument.
  template <typename F>
  void view(StringRef schema, F body) {
    insert({schema, Row::Kind::View, adapt(body)});
  }
  /// One that works element by element. Its Tensor parameters are promoted to
  /// one dtype, which must be among `accepts`, and which its Scalar parameters
  /// have to fit. Results are narrowed again, broadcast, and laid out by
  /// eager's elementwise rule.
  template <typename F>
  void pointwise(StringRef schema, DTypeKinds accepts, F body,
                 Promotion promotion = Promotion::Widen) {
    insert({schema, Row::Kind::Pointwise, adapt(body), accepts, promotion});
  }
  /// Makes a computed schema live as long as the table.
  StringRef keep(const llvm::Twine &schema) {
    return schemas.emplace_back(schema.str());
  }
  /// Likewise, with `rank` for each `#`, as in "aten.max_pool#d".
  StringRef withRank(StringRef schema, int64_t rank);
  /// Gives every overload of `target` a second name.
  void alias(StringRef name, StringRef target) { aliases[name] = target; }
  /// Refuses `names`, separated by `|`, for a reason such as "it is random".
  void exclude(StringRef names, StringRef reason);

  /// `name` has no overload: "aten.add".
  ArrayRef<Overload> overloads(StringRef name) const;
  /// Empty unless `name` was excluded.
  StringRef exclusion(StringRef name) const { return excluded.lookup(name); }
  /// Every name that has overloads, in order.
  std::vector<StringRef> names() const;

private:
  template <typename F>
  static auto adapt(F body) {
    using Traits = llvm::function_traits<F>;
    return [body](ArrayRef<Object> arguments) {
      return [&]<size_t... I>(std::index_sequence<I...>) -> Object {
        auto invoke = [&] {
          return body(
              arguments[I]
                  .template as<
                      std::decay_t<typename Traits::template arg_t<I>>>()...);
        };
        if constexpr (std::is_void_v<typename Traits::result_t>)
          return invoke(), Object();
        else
          return invoke();
      }(std::make_index_sequence<Traits::num_args>());
    };
  }
  /// A body may also take all its arguments as one ArrayRef.
  template <typename F>
    requires(llvm::function_traits<F>::num_args == 1) &&
            std::same_as<typename llvm::function_traits<F>::template arg_t<0>,
                         ArrayRef<Object>>
  static F adapt(F body) {
    return body;
  }
  void insert(Row row);

  std::deque<Row> rows;
  std::deque<std::string> schemas;
  llvm::StringMap<SmallVector<Overload, 2>> index;
  llvm::StringMap<StringRef> aliases, excluded;
};

/// Runs another operation, named as a trace would name it:
/// `call("aten.cumsum", {x, 0}, {{"dtype", DType::F64}}).as<Tensor>()`.
Object call(StringRef name, ArrayRef<Object> positional,
            ArrayRef<std::pair<StringRef, Object>> keywords = {});

/// What Table::pointwise does, for a row that has to decide for itself.
Object pointwise(ArrayRef<Tensor> operands, DTypeKinds accepts,
                 Promotion promotion,
                 function_ref<Object(ArrayRef<Tensor>)> body);
/// Splits "aten.add.Tensor" into "aten.add" and "Tensor".
std::pair<StringRef, StringRef> splitOverload(StringRef name);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_TABLE_TABLE_H

//===- Schema.h - Binding arguments to parameters ---------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_TABLE_SCHEMA_H
#define THUNDERC_IMPORT_TABLE_SCHEMA_H

#include "Values/Object.h"

namespace thunderc::importer {

struct Parameter {
  enum class Type : uint8_t {
    Tensor,
    Scalar,
    Int,
    Float,
    Bool,
    String,
    DType,
    MemoryFormat,
    Layout,
    /// Also devices and generators, which nothing looks at.
    Any,
  };

  StringRef name;
  /// The type as the schema spells it.
  StringRef spelling;
  Type type = Type::Any;
  bool isOptional = false, isList = false, hasOptionalItems = false;
  bool isKeywordOnly = false;
  /// `*Any rest` takes the remaining positional arguments.
  bool isVariadic = false;
  /// The N of `int[N]`: one int stands for that many.
  unsigned repeat = 0;
  std::optional<Object> defaultValue;
};

/// How freely arguments may be read.
struct Leniency {
  /// A number may stand for a tensor, and bools and ints for each other.
  bool numbers = false;
  /// Python's functions spell some calls differently from the operators behind
  /// them: `x.view(2, 3)`, `input=x`, `out=None`, `reduction="sum"`, None for
  /// "the default".
  bool pythonSpelling = false;
};

class Schema {
public:
  /// Parses PyTorch's notation, from the opening parenthesis on.
  explicit Schema(StringRef text);

  ArrayRef<Parameter> parameters() const { return list; }
  /// Gives a value for each parameter, or says in `whyNot` what does not fit.
  std::optional<SmallVector<Object, 4>>
  bind(Arguments arguments, Leniency leniency, std::string &whyNot) const;

private:
  void packTrailing(SmallVector<Object, 4> &positional,
                    Leniency leniency) const;
  const Parameter *find(StringRef keyword, Leniency leniency) const;

  std::vector<Parameter> list;
  size_t numPositional = 0;
};

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_TABLE_SCHEMA_H

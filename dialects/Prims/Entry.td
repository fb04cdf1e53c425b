//===- Entry.td - Attributes of a library's functions ------*- tablegen -*-===//

#ifndef THUNDERC_PRIMS_ENTRY_TD
#define THUNDERC_PRIMS_ENTRY_TD

include "mlir/IR/EnumAttr.td"

def Entry_Dialect : Dialect {
  let name = "entry";
  let cppNamespace = "::thunderc::entry";
  let summary = "What a function keeps from import down to the LLVM dialect";
  let description = [{
    An *entry* is a function that the library's user can call. It has an
    `entry.signature`, and may have `entry.sizes`.

    A function with `entry.may_alias = @f` is the *aliased variant* of the entry
    `@f`, which runs instead when a written argument shares memory with another.
    It makes each write at once and reads arguments anew afterwards, so no pass
    may move or merge its reads and writes.

    Either kind gets an `entry.code` from the passes that schedule and plan it.
  }];
  let dependentDialects = ["::thunderc::prims::PrimsDialect"];
  let useDefaultAttributePrinterParser = 1;
  let hasOperationAttrVerify = 1;
}

class Entry_Attr<string name, string keyword> : AttrDef<Entry_Dialect, name> {
  let mnemonic = keyword;
}

class Entry_Enum<string name, string summary, list<string> words>
    : I32Enum<name, summary,
              !foreach(k, !range(words),
                       I32EnumCase<words[k], k, !tolower(words[k])>)> {
  let cppNamespace = Entry_Dialect.cppNamespace;
}

class Entry_Flags<string name, string summary, list<string> words>
    : I32BitEnum<name, summary,
                 !foreach(k, !range(words), I32BitEnumCaseBit<words[k], k>)> {
  let cppNamespace = Entry_Dialect.cppNamespace;
}

// Each is in the order of the C++ enum that it prints, which explains it.
def TreeKind : Entry_Enum<"TreeKind", "a kind of argument or result",
  ["Tensor", "Number", "Constant", "Ignored", "Tuple", "List", "Dict", "Slice",
   "Complex"]>;
def Traits : Entry_Flags<"Traits", "traits of an argument",
  ["guarded", "open", "requires_grad", "requires_no_grad", "keywords",
   "captured", "unaliased"]>;
def StridesNeed : Entry_Enum<"StridesNeed", "what other strides lead to",
  ["Any", "Reshaped", "Copied", "Same", "Identical"]>;
def RequirementKind : Entry_Enum<"RequirementKind", "a kind of requirement",
  ["Demand", "Assertion", "Guard"]>;

def SlotFlags : Entry_Flags<"SlotFlags", "flags of a slot",
  ["written", "starts_storage"]>;

class Text<string default = ""> : StringRefParameter<"", default> {
  let printer = "$_printer.printString($_self)";
}
def OptionalText : Text<"\"\"">;
class OrZero<string type> : DefaultValuedParameter<type, type # "()">;
def OptionalIndex : DefaultValuedParameter<"int32_t", "-1">;

def TreeAttr : Entry_Attr<"Tree", "tree"> {
  let summary = "an argument or a result, or a collection of them";
  let parameters = (ins "TreeKind":$kind, OptionalIndex:$slot,
                        OptionalText:$name, OptionalText:$key,
                        OptionalParameter<"::mlir::Attribute">:$constant,
                        OrZero<"Traits">:$traits,
                        OptionalArrayRefParameter<"TreeAttr">:$items);
  let assemblyFormat = [{
    `` $kind (`slot` $slot^)? (`name` $name^)? (`key` $key^)? (`=` $constant^)?
    (`is` $traits^)? (`(` $items^ `)`)?
  }];
  let genVerifyDecl = 1;
}

def SlotAttr : Entry_Attr<"Slot", "slot"> {
  let summary = "a tensor that crosses the library's boundary";
  let parameters = (ins "prims::TensorType":$tensor, OrZero<"SlotFlags">:$flags,
                        OptionalIndex:$viewOf, OrZero<"Expr">:$offset,
                        OrZero<"StridesNeed">:$strides,
                        OrZero<"uint64_t">:$joined);
  let assemblyFormat = [{
    `` $tensor (`is` $flags^)? (`view_of` $viewOf^)? (`at` $offset^)?
    (`strides` $strides^)? (`joined` $joined^)?
  }];
  let genVerifyDecl = 1;
}

def SignatureAttr : Entry_Attr<"Signature", "signature"> {
  let summary = "how a caller sees an entry";
  let description = [{
    The trees nest and name the slots, which are the function's arguments and
    then its results. `functionalize` lists the slots. For `x.add_(1).t()`:

    ```mlir
    #entry.signature<"main" tuple(tensor slot 0 name "x") -> tensor slot 1
      inputs(<f32[3, 4][4, 1]> is written)
      outputs(<f32[4, 3][1, 4]> view_of 0)>
    ```
  }];
  let parameters = (ins Text<>:$name, "TreeAttr":$arguments,
                        "TreeAttr":$results,
                        OptionalArrayRefParameter<"TreeAttr">:$state,
                        OptionalArrayRefParameter<"SlotAttr">:$inputs,
                        OptionalArrayRefParameter<"SlotAttr">:$outputs);
  let assemblyFormat = [{
    `<` $name $arguments `->` $results (`state` `(` $state^ `)`)?
    (`inputs` `(` $inputs^ `)`)? (`outputs` `(` $outputs^ `)`)? `>`
  }];
  let genVerifyDecl = 1;
}

def SymbolAttr : Entry_Attr<"Symbol", "symbol"> {
  let summary = "a symbolic size, with its range and its name";
  let parameters = (ins "Expr":$symbol, Text<>:$name, OptionalText:$printedName,
                        OptionalText:$reason);
  let assemblyFormat = [{
    `` $symbol $name (`printed` $printedName^)? (`because` $reason^)?
  }];
  let genVerifyDecl = 1;
}

def RequirementAttr : Entry_Attr<"Requirement", "requirement"> {
  let summary = "an expression that a call checks to be at least 0";
  let parameters = (ins "RequirementKind":$kind, "Expr":$margin,
                        Text<>:$message);
  let assemblyFormat = "`` $kind $margin $message";
}

def NumberAttr : Entry_Attr<"Number", "number"> {
  let summary = "the size that an int argument gives";
  let parameters = (ins "unsigned":$place, "Expr":$size);
  let assemblyFormat = "`` $place `=` $size";
}

def SizesAttr : Entry_Attr<"Sizes", "sizes"> {
  let summary = "an entry's symbolic sizes, and what it needs of them";
  let parameters = (ins OptionalArrayRefParameter<"SymbolAttr">:$symbols,
      OptionalArrayRefParameter<"RequirementAttr">:$requirements,
      OptionalArrayRefParameter<"NumberAttr">:$numbers,
      OptionalParameter<"prims::ExprsAttr">:$reservations);
  let assemblyFormat = [{
    `<` (`symbols` `(` $symbols^ `)`)? (` ` `requires` `(` $requirements^ `)`)?
    (` ` `numbers` `(` $numbers^ `)`)? (` ` `reserves` $reservations^)? `>`
  }];
}

def CodeAttr : Entry_Attr<"Code", "code"> {
  let summary = "what the runtime has to know of a function's code";
  let description = [{
    `#entry.code<workspace 192 aligned(0, 64) unused(0)>` needs a workspace of
    192 bytes and slot 1 on a multiple of 64, and never touches slot 0.
  }];
  let parameters = (ins "Expr":$workspace,
                        OptionalArrayRefParameter<"unsigned">:$alignments,
                        OptionalArrayRefParameter<"unsigned">:$unused,
                        OrZero<"bool">:$loops, OrZero<"bool">:$random);
  let assemblyFormat = [{
    `<` `workspace` $workspace (`aligned` `(` $alignments^ `)`)?
    (`unused` `(` $unused^ `)`)? (`loops` $loops^)? (`random` $random^)? `>`
  }];
  let genVerifyDecl = 1;
}

#endif // THUNDERC_PRIMS_ENTRY_TD

//===- RuntimeChecks.cpp - Tests of what a library says to wrong calls ----===//

#include "TestLibrary.h"

#include <doctest/doctest.h>

using namespace thunderc;
using namespace thunderc::test;

static const Slot matrix = {.sizes = {2, 3}, .strides = {3, 1}};

static thunderc_value integer(int64_t value, int32_t kind = THUNDERC_INT) {
  return {.kind = kind, .as = {.integer = value}};
}
static thunderc_value real(double value) {
  return {.kind = THUNDERC_FLOAT, .as = {.real = value}};
}
static thunderc_value string(StringRef text, int32_t kind = THUNDERC_STRING) {
  return {.kind = kind, .as = {.string = {text.data(), text.size()}}};
}
static thunderc_value collection(int32_t kind, ArrayRef<thunderc_value> items) {
  return {.kind = kind, .as = {.collection = {items.data(), items.size()}}};
}
static thunderc_value named(const char *name, thunderc_value value) {
  value.name = name;
  return value;
}

TEST_CASE("a wrong tensor is named") {
  Slot written = matrix;
  written.written = true;
  Library library(function("program", 0, ""),
                  flatSignature({written, matrix}, 1));
  float data[6] = {};
  Tensor right(data, {2, 3});
  auto changed = [&](auto change) {
    thunderc_value value = right;
    change(value, value.as.tensor);
    return library.failure({value});
  };
#define CHANGED(statement) changed([](auto &value, auto &tensor) { statement; })
  CHECK(library.failure({}) == "the number of arguments is 0, expected 1");
  CHECK(library.failure({Tensor(data, {2, 512})}) ==
        "a: dimension 1 is 512, expected 3");
  CHECK(library.failure({Tensor(data, {6})}) == "a: rank is 1, expected 2");
  CHECK(library.failure({Tensor(nullptr, {2, 3})}) == "a: data is null");
  CHECK(library.failure({Tensor(data, {2, 3}, {INT64_MAX, 1})}) ==
        "a: strides [9223372036854775807, 1] leave the address space");
  CHECK(library.failure({Tensor(data, {2, 3}, {0, 1})}) ==
        "a: the program writes to it, but with strides [0, 1] more than one "
        "element refers to a single memory location");
  CHECK(library.failure({real(1)}) == "a: value is a float, expected a tensor");
  CHECK(library.failure({string("a set", THUNDERC_OTHER)}) ==
        "a: value is a set, expected a tensor");
  CHECK(CHANGED(value.kind = -7) ==
        "a: value is a value of kind -7, expected a tensor");
  CHECK(CHANGED(value.flags = THUNDERC_READ_ONLY) ==
        "a: is read-only, but the program writes to it");
  CHECK(CHANGED(tensor.shape = nullptr) == "a: shape is null");
  CHECK(CHANGED(tensor.dtype.bits = 64) ==
        "a: dtype is float64, expected float32");
  CHECK(CHANGED(tensor.dtype.code = 99) ==
        "a: dtype is (code 99, bits 32, lanes 1), expected float32");
  CHECK(CHANGED(tensor.device.type = THUNDERC_DEVICE_CUDA) ==
        "a: device is cuda:0, expected cpu");
  CHECK(CHANGED(tensor.device.type = 8) ==
        "a: device is of DLPack type 8, expected cpu");
#undef CHANGED

  thunderc_value argument = right;
  CHECK(library.api->call(nullptr, 1, library.results.data(), 1,
                          &library.context) != THUNDERC_OK);
  CHECK(std::string(library.context.message) == "arguments is null");
  CHECK(library.api->call(&argument, 1, nullptr, 1, &library.context) !=
        THUNDERC_OK);
  CHECK(std::string(library.context.message) == "results is null");
  CHECK(library.api->call(&argument, 1, nullptr, 0, nullptr) ==
        THUNDERC_INVALID_ARGUMENT);

  Tensor small(data, {2, 2});
  library.results[0] = small;
  CHECK(library.failure({right}) == "result 0: dimension 1 is 2, expected 3");
  library.results[0] = integer(1);
  CHECK(library.failure({right}) ==
        "result 0: value is an int, expected a tensor or None");
  library.results.clear();
  CHECK(library.failure({right}) == "the number of results is 0, expected 1");
}

TEST_CASE("collections are matched by place or by key") {
  using enum Tree::Kind;
  Program signature = flatSignature({matrix}, 1);
  signature.arguments.items = {
      {.kind = Dict,
       .name = "batch",
       .items = {{.kind = Ignored, .name = "id"},
                 {.kind = List,
                  .name = "images",
                  .items = {{.kind = Tree::Kind::Tensor, .name = "t3"}}}}}};
  Library library(function("program", 0, ""), signature);
  float data[6] = {};
  auto attempt = [&](int32_t kind, ArrayRef<thunderc_value> images,
                     const char *key = "images") {
    thunderc_value items[] = {named(key, collection(kind, images)),
                              named("id", real(2))};
    return std::string(library.call({collection(THUNDERC_DICT, items)})
                           ? library.context.message
                           : "");
  };
  test::Tensor right(data, {2, 3}), wrong(data, {3, 2});
  CHECK(attempt(THUNDERC_LIST, {right}) == "");
  CHECK(attempt(THUNDERC_TUPLE, {right}) == "");
  CHECK(attempt(THUNDERC_LIST, {wrong}) ==
        "batch['images'][0] (t3): dimension 0 is 3, expected 2");
  CHECK(attempt(THUNDERC_LIST, {right, right}) ==
        "batch['images']: length is 2, expected 1");
  CHECK(attempt(THUNDERC_SLICE, {right}) ==
        "batch['images']: value is a slice, expected a list");
  CHECK(attempt(THUNDERC_LIST, {right}, "pictures") ==
        "batch: key 'images' is missing");
  CHECK(attempt(THUNDERC_LIST, {right}, nullptr) ==
        "batch: key 'images' is missing");
  CHECK(library.failure(
            {{.kind = THUNDERC_DICT, .as = {.collection = {nullptr, 2}}}}) ==
        "batch: items is null");
}

TEST_CASE("a constant argument is a guard") {
  auto attempt = [](Tree::Constant constant, thunderc_value same,
                    thunderc_value other) {
    Program signature = flatSignature({}, 0);
    signature.arguments.items = {{.constant = std::move(constant)}};
    Library library(function("program", 0, ""), signature);
    CHECK(library.call({same}) == THUNDERC_OK);
    return StringRef(library.failure({other}, THUNDERC_GUARD_FAILED))
        .split("argument 0: ")
        .second.str();
  };
  CHECK(attempt({}, {}, integer(0)) == "value is an int (0), expected None");
  CHECK(attempt(true, integer(1, THUNDERC_BOOL), integer(0, THUNDERC_BOOL)) ==
        "value is False, expected True");
  CHECK(attempt(int64_t(-2), integer(-2), integer(3)) ==
        "value is 3, expected -2");
  CHECK(attempt(0.0, real(0.0), real(-0.0)) == "value is -0, expected 0");
  CHECK(attempt(0.3, real(0.3), real(0.1 + 0.2)) ==
        "value is 0.30000000000000004, expected 0.3");
  CHECK(attempt(double(NAN), real(-NAN), real(INFINITY)) ==
        "value is inf, expected nan");
  CHECK(attempt("tanh", string("tanh"), string("tan")) ==
        "value is 'tan', expected 'tanh'");
}

TEST_CASE("numbers go in and come out") {
  auto identity = [](DType dtype) {
    Program signature = flatSignature({{.dtype = dtype}}, 1);
    signature.arguments.items[0].kind = Tree::Kind::Number;
    signature.results = signature.arguments.items[0];
    return std::make_unique<Library>(function("program", 0, ""), signature);
  };
  auto library = identity(DType::I8);
  REQUIRE(library->call({integer(-128)}) == THUNDERC_OK);
  CHECK(library->results[0].kind == THUNDERC_INT);
  CHECK(library->results[0].as.integer == -128);
  CHECK(library->failure({integer(128)}) == "a: 128 does not fit in int8");

  library = identity(DType::U64);
  thunderc_value largest = integer(-1);
  CHECK(library->failure({largest}) == "a: -1 does not fit in uint64");
  largest.flags = THUNDERC_UNSIGNED;
  REQUIRE(library->call({largest}) == THUNDERC_OK);
  CHECK(library->results[0].flags == THUNDERC_UNSIGNED);

  for (auto [dtype, third] : {std::pair(DType::BF16, 0x1.56p-2),
                              {DType::F16, 0x1.554p-2},
                              {DType::F32, 0x1.555556p-2},
                              {DType::F64, 1.0 / 3}}) {
    library = identity(dtype);
    REQUIRE(library->call({real(1.0 / 3)}) == THUNDERC_OK);
    CHECK(library->results[0].as.real == third);
  }
  library = identity(DType::C64);
  REQUIRE(library->call({{.kind = THUNDERC_COMPLEX,
                          .as = {.parts = {1, -2}}}}) == THUNDERC_OK);
  CHECK(library->results[0].as.parts[1] == -2);
}

TEST_CASE("a wrong context is refused") {
  Program signature = flatSignature({}, 0);
  signature.code.workspaceBytes = 100;
  Library library(function("program", 0, "store i8 7, ptr %workspace"),
                  signature);
  thunderc_context &context = library.context;
  auto failure = [&] { return library.failure({}, THUNDERC_INVALID_CONTEXT); };
  alignas(THUNDERC_ALIGNMENT) char workspace[128] = {};

  context = {.size = 8};
  CHECK(failure() == "");
  context = {.size = sizeof(context), .threads = -1};
  CHECK(failure() == "context: threads is -1");
  context = {.size = sizeof(context), .flags = 2};
  CHECK(failure() == "context: flags is 0x2, which has unknown bits");
  context = {
      .size = sizeof(context), .workspace = workspace, .workspace_size = 99};
  CHECK(failure() == "context: the workspace has 99 bytes, expected 100");
  context = {.size = sizeof(context),
             .workspace = workspace + 8,
             .workspace_size = 100};
  CHECK(failure() == "context: the workspace is not aligned to 64 bytes");
  context.workspace = workspace;
  CHECK(library.call({}) == THUNDERC_OK);
  CHECK(workspace[0] == 7);
}

TEST_CASE("an error in the data has a status of its own, and leaks no result") {
  for (auto [kind, status] : llvm::enumerate(
           std::array{THUNDERC_INDEX_OUT_OF_RANGE, THUNDERC_DIVISION_BY_ZERO,
                      THUNDERC_ASSERTION_FAILED})) {
    Library library(
        R"(@message = private constant [12 x i8] c"%s: {} of 3\00")"
        "\n" +
            function("program", 0,
                     "%status = call i32 @thunderc_rt_fail(ptr %call, i32 " +
                         std::to_string(kind) +
                         ", ptr @message, i64 -5)\nret i32 %status"),
        flatSignature({matrix}, 0));
    CHECK(library.failure({}, status) == "%s: -5 of 3");
    CHECK(library.results[0].kind == THUNDERC_NONE);
  }
}

TEST_CASE("running out of memory is a status") {
  constexpr int64_t tooMany = int64_t(1) << 58;
  Slot huge = {.sizes = {tooMany}, .strides = {1}};
  std::string empty = function("program", 0, "");
  CHECK(Library(empty, flatSignature({matrix, huge}, 0))
            .failure({}, THUNDERC_OUT_OF_MEMORY) ==
        "result 1: cannot allocate 1152921504606846976 bytes");
  float one = 1;
  CHECK(Library(empty, flatSignature({huge}, 1))
            .failure({Tensor(&one, {tooMany}, {0})}, THUNDERC_OUT_OF_MEMORY) ==
        "cannot allocate 1152921504606846976 bytes to rearrange tensors in");
  Program signature = flatSignature({}, 0);
  signature.code.workspaceBytes = tooMany;
  CHECK(Library(empty, signature).failure({}, THUNDERC_OUT_OF_MEMORY) ==
        "cannot allocate a workspace of 288230376151711744 bytes");
}

TEST_CASE("plan checks arguments that have no data") {
  Program signature =
      flatSignature({matrix, {.sizes = {3, 2}, .strides = {1, 3}}}, 1);
  signature.code.workspaceBytes = 192;
  Library library(function("program", 0, ""), signature);
  size_t bytes = 0;
  auto plan = [&](thunderc_value argument) {
    return library.api->plan(&argument, 1, library.results.data(), 1, &bytes,
                             nullptr);
  };
  CHECK(plan(Tensor(nullptr, {2, 4})) == THUNDERC_INVALID_ARGUMENT);
  REQUIRE(plan(Tensor(nullptr, {2, 3})) == THUNDERC_OK);
  CHECK(bytes == 192);
  CHECK(library.results[0].as.tensor.strides[1] == 3);
}

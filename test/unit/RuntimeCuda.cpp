//===- RuntimeCuda.cpp - The runtime's CUDA side, on the stand-in ---------===//

#include "StandInGpu.h"

#include "llvm/Support/FormatVariadic.h"

#include <sys/wait.h>
#include <thread>
#include <unistd.h>

using namespace thunderc;
using namespace thunderc::test;
using Row = std::vector<float>;
using Gpu = StandInGpu;

static constexpr char ptx[] = R"(
.version 7.0
.target sm_80
.address_size 64
.visible .entry add(.param .u64 to, .param .u64 a, .param .u64 b) {
  .reg .b32 %r<4>;
  .reg .b64 %rd<4>;
  mov.u32 %r0, %tid.x;
  mul.wide.u32 %rd0, %r0, 4;
  ld.param.u64 %rd1, [to];
  ld.param.u64 %rd2, [a];
  ld.param.u64 %rd3, [b];
  add.s64 %rd1, %rd1, %rd0;
  add.s64 %rd2, %rd2, %rd0;
  add.s64 %rd3, %rd3, %rd0;
  ld.global.f32 %r2, [%rd2];
  ld.global.f32 %r3, [%rd3];
  add.f32 %r1, %r2, %r3;
  st.global.f32 [%rd1], %r1;
  ret;
}
)";

static constexpr char declarations[] = R"(
declare void @thunderc_rt_cuda_launch(ptr, i32, i64, i32, i32, ptr, i32)
declare i32 @thunderc_rt_cuda_fetch(ptr, ptr, ptr, i64)
declare ptr @thunderc_rt_cuda_constant(ptr, i32, ptr, i64)
declare void @thunderc_rt_cuda_sort(ptr, ptr, i64, ptr, i64, ptr, i64, i64, i64)
@tens = private constant [4 x float] [float 10., float 20., float 30., float 40.]
@reason = private constant [13 x i8] c"the check {}\00"
define void @launch(ptr %call, i64 %blocks, i32 %n, ptr %to, ptr %a, ptr %b) {
  %values = alloca [3 x ptr]
  %second = getelementptr ptr, ptr %values, i64 1
  %third = getelementptr ptr, ptr %values, i64 2
  store ptr %to, ptr %values
  store ptr %a, ptr %second
  store ptr %b, ptr %third
  call void @thunderc_rt_cuda_launch(ptr %call, i32 0, i64 %blocks, i32 %n, i32 0, ptr %values, i32 3)
  ret void
}
)";

static std::string add(StringRef to, StringRef a, StringRef b,
                       int64_t blocks = 1, int threads = 4) {
  return llvm::formatv("call void @launch(ptr %call, i64 {3}, i32 {4}, "
                       "ptr %{0}, ptr %{1}, ptr %{2})\n",
                       to, a, b, blocks, threads);
}

/// c = a + b + a
static std::string sum() {
  return add("workspace", "s0", "s1") + add("s2", "workspace", "s0");
}

static DeviceCode code() {
  return {.images = {{{ptx}, 80}}, .kernels = {{"add"}}, .numConstants = 1};
}

static Program threeRows(int64_t workspaceBytes = 16) {
  Slot row = {.sizes = {4}, .strides = {1}};
  Program signature = flatSignature({row, row, row}, 2);
  signature.code = {.workspaceBytes = workspaceBytes,
                    .alignments = {16, 16, 16}};
  return signature;
}

static Library compile(const std::string &body = sum(),
                       const Program &signature = threeRows(),
                       const DeviceCode &device = code()) {
  return {declarations + function("program", 3, body), signature, {}, &device};
}

namespace {
struct Fixture {
  Gpu gpu;
  thunderc_value a = gpu.upload({1, 2, 3, 4}), b = gpu.upload({5, 6, 7, 8});
  const Row expected = {7, 10, 13, 16};
  float floats[4] = {1, 1, 1, 1};
  Tensor onHost{floats, {4}};
};
} // namespace

#define GPU_TEST(name) TEST_CASE_FIXTURE(Fixture, "CUDA: " name)

GPU_TEST("results lie on a GPU if any tensor does") {
  Library library = compile();
  CHECK(library.api->signature->device.type == THUNDERC_DEVICE_CUDA);
  REQUIRE(library.call({onHost, onHost}) == THUNDERC_OK);
  CHECK(library.results[0].as.tensor.device.type == THUNDERC_DEVICE_CPU);
  CHECK(elementsOf(library.results[0]) == Row{3, 3, 3, 3});

  library.api->release(library.results.data(), 1);
  REQUIRE(library.call({onHost, b}) == THUNDERC_OK);
  CHECK(Gpu::download(library.results[0]) == Row{7, 8, 9, 10});

  thunderc_value arguments[] = {a, onHost}, planned = {};
  REQUIRE(library.api->plan(arguments, 2, &planned, 1, nullptr, nullptr) ==
          THUNDERC_OK);
  CHECK(planned.as.tensor.device.type == THUNDERC_DEVICE_CUDA);
}

GPU_TEST("a warm call neither allocates nor waits") {
  Library library = compile();
  library.context.stream = Gpu::createStream();
  SUBCASE("with the library's workspace") {}
  SUBCASE("with the caller's") {
    library.context.workspace = gpu.allocate(16);
    library.context.workspace_size = 16;
  }
  REQUIRE(library.call({a, a}) == THUNDERC_OK);
  auto costs = [] {
    return std::array{Gpu::count("allocations"), Gpu::count("synchronizations"),
                      Gpu::count("modules")};
  };
  auto before = costs();
  REQUIRE(library.call({a, b}) == THUNDERC_OK);
  CHECK(costs() == before);
  CHECK(Gpu::download(library.results[0], library.context.stream) == expected);
}

GPU_TEST("streams take turns with the library's workspace") {
  Library library = compile();
  thunderc_value first = gpu.upload({}), second = gpu.upload({});
  for (const thunderc_value &result : {first, second}) {
    library.context.stream = Gpu::createStream();
    library.results[0] = result;
    REQUIRE(library.call({a, b}) == THUNDERC_OK);
  }
  // The stand-in runs the first stream's work only if the second waits for it.
  CHECK(Gpu::download(first, library.context.stream) == expected);
}

GPU_TEST("threads with no context call at once") {
  Library library = compile();
  int64_t modules = Gpu::count("modules");
  std::vector<std::jthread> threads;
  for (float number : {1, 2, 3, 4})
    threads.emplace_back([&, number] {
      Row row(4, number);
      Tensor tensor(row.data(), {4});
      thunderc_value arguments[] = {tensor, tensor}, result = {};
      for (int round = 0; round < 50; ++round) {
        CHECK(library.api->call(arguments, 2, &result, 1, nullptr) == 0);
        CHECK(elementsOf(result) == Row(4, 3 * number));
      }
      library.api->release(&result, 1);
    });
  threads.clear();
  CHECK(Gpu::count("modules") == modules + 1);
}

GPU_TEST("a graph has a workspace of its own") {
  Library library = compile();
  void *stream = library.context.stream = Gpu::createStream(), *graph = nullptr;
  REQUIRE(library.call({a, a}) == THUNDERC_OK);
  Gpu::call("cuStreamBeginCapture_v2", stream, 0);
  CHECK(library.call({a, b}) == THUNDERC_OK);
  Gpu::call("cuStreamEndCapture", stream, &graph);
  CHECK(Gpu::download(library.results[0], stream) == Row{3, 6, 9, 12});
  void *executable = Gpu::create("cuGraphInstantiateWithFlags", graph, 0L);
  Gpu::call("cuGraphLaunch", executable, stream);
  CHECK(Gpu::download(library.results[0], stream) == expected);
  Gpu::call("cuGraphExecDestroy", executable);
  Gpu::call("cuGraphDestroy", graph);
}

/// c = 4a + b, in enough launches for a graph.
static std::string longSum() {
  return sum() + add("workspace", "s2", "s0") + add("s2", "workspace", "s0");
}

namespace {
/// How many launches, graphs, updates of nodes and replays there have been.
struct Counts : std::array<int64_t, 4> {
  static Counts now() {
    return {Gpu::count("launches"), Gpu::count("graphs"), Gpu::count("updates"),
            Gpu::count("replays")};
  }
  std::vector<int64_t> since() const {
    std::vector<int64_t> differences;
    for (auto [after, before] : llvm::zip_equal(now(), *this))
      differences.push_back(after - before);
    return differences;
  }
};
using Costs = std::vector<int64_t>;
} // namespace

GPU_TEST("a repeated call is replayed") {
  Library library = compile(longSum());
  for (const Costs &costs : {Costs{4, 0, 0, 0}, {0, 1, 0, 1}, {0, 0, 0, 1}}) {
    Counts counts = Counts::now();
    REQUIRE(library.call({a, b}) == THUNDERC_OK);
    CHECK(counts.since() == costs);
    CHECK(Gpu::download(library.results[0]) == Row{9, 14, 19, 24});
  }
}

GPU_TEST("new addresses update only their nodes") {
  Library library = compile(longSum());
  for (int round = 0; round < 2; ++round)
    REQUIRE(library.call({a, a}) == THUNDERC_OK);
  Counts counts = Counts::now();
  // Each is updated while the one before has yet to run.
  std::vector<thunderc_value> terms, sums;
  for (int round = 0; round < 40; ++round) {
    auto k = static_cast<float>(round);
    terms.push_back(gpu.upload({k, k, k, k}));
    sums.push_back(gpu.upload({}));
  }
  for (auto [term, sum] : llvm::zip_equal(terms, sums)) {
    thunderc_value arguments[] = {a, term};
    REQUIRE(library.api->call(arguments, 2, &sum, 1, nullptr) == THUNDERC_OK);
  }
  CHECK(counts.since() == Costs{0, 0, 160, 40});
  for (auto [k, sum] : llvm::enumerate(sums))
    CHECK(Gpu::download(sum)[1] == 8 + k);
  counts = Counts::now();
  thunderc_value arguments[] = {a, b};
  REQUIRE(library.api->call(arguments, 2, &sums.back(), 1, nullptr) == 0);
  CHECK(counts.since() == Costs{0, 0, 1, 1});
}

GPU_TEST("addresses that take turns get a graph each") {
  Library library = compile(longSum());
  thunderc_value c = gpu.upload({0, 0, 0, 0});
  auto cycle = [&] {
    for (auto [term, first] : {std::pair{a, 5}, {b, 9}, {c, 4}}) {
      REQUIRE(library.call({a, term}) == THUNDERC_OK);
      CHECK(Gpu::download(library.results[0])[0] == first);
    }
  };
  cycle();
  cycle();
  Counts counts = Counts::now();
  cycle();
  CHECK(counts.since() == Costs{0, 0, 0, 3});
}

GPU_TEST("a short, captured or observed call is not replayed") {
  Library brief = compile(), lengthy = compile(longSum());
  void *stream = lengthy.context.stream = Gpu::createStream(), *graph = nullptr;
  Counts counts = Counts::now();
  Gpu::call("cuStreamBeginCapture_v2", stream, 0);
  for (int round = 0; round < 3; ++round)
    CHECK(lengthy.call({a, b}) == THUNDERC_OK);
  Gpu::call("cuStreamEndCapture", stream, &graph);
  Gpu::call("cuGraphDestroy", graph);
  lengthy.context.observe = [](void *, const thunderc_kernel_event *) {};
  for (int round = 0; round < 3; ++round) {
    CHECK(brief.call({a, b}) == THUNDERC_OK);
    CHECK(lengthy.call({a, b}) == THUNDERC_OK);
  }
  CHECK(counts.since() == Costs{30, 0, 0, 0});
}

GPU_TEST("loading, releasing and unloading spoil no capture") {
  void *stream = Gpu::createStream(), *graph = nullptr;
  Gpu::call("cuStreamBeginCapture_v2", stream, 0);
  {
    Library library = compile();
    CHECK(library.call({a, b}) == THUNDERC_OK);
    library.api->release(library.results.data(), 1);
  }
  Gpu::call("cuStreamEndCapture", stream, &graph);
  Gpu::call("cuGraphDestroy", graph);
}

GPU_TEST("other strides and signs cost no wait") {
  Library library = compile();
  const int64_t backwards = -1;
  a.as.tensor.strides = &backwards;
  a.as.tensor.byte_offset = 12;
  b.flags |= THUNDERC_NEGATED;
  int64_t waits = Gpu::count("synchronizations");
  REQUIRE(library.call({a, b}) == THUNDERC_OK);
  CHECK(Gpu::count("synchronizations") == waits);
  CHECK(Gpu::download(library.results[0]) == Row{3, 0, -3, -6});
}

GPU_TEST("numbers go in without a wait, and come out") {
  Program signature = flatSignature({{}, {}, {}}, 2);
  for (Tree &tree : signature.arguments.items)
    tree.kind = Tree::Kind::Number;
  signature.results.items[0].kind = Tree::Kind::Number;
  Library library = compile(add("s2", "s0", "s1", 1, 1), signature);
  thunderc_value number = {.kind = THUNDERC_FLOAT, .as = {.real = 1.25}};
  int64_t waits = Gpu::count("synchronizations");
  REQUIRE(library.call({number, number}) == THUNDERC_OK);
  CHECK(library.results[0].as.real == 2.5);
  CHECK(Gpu::count("synchronizations") == waits + 1);
}

GPU_TEST("each GPU gets a constant once, and unloading frees everything") {
  Gpu other(1);
  thunderc_value far = other.upload({1, 1, 1, 1});
  int64_t bytes = Gpu::count("bytes");
  {
    Library library = compile("%c = call ptr @thunderc_rt_cuda_constant(ptr "
                              "%call, i32 0, ptr @tens, i64 16)\n" +
                              add("s2", "s0", "c"));
    // The current context is the second GPU's, and stays so.
    REQUIRE(library.call({far, far}) == THUNDERC_OK);
    int64_t allocations = Gpu::count("allocations");
    REQUIRE(library.call({far, far}) == THUNDERC_OK);
    CHECK(Gpu::count("allocations") == allocations);
    CHECK(Gpu::download(library.results[0]) == Row{11, 21, 31, 41});
    CHECK(library.failure({a, b}) ==
          "result 0: device is cuda:1, but a is on cuda:0");

    library.api->release(library.results.data(), 1);
    REQUIRE(library.call({a, b}) == THUNDERC_OK);
    int current = -1;
    Gpu::call("cuCtxGetDevice", &current);
    CHECK(current == 1);
    CHECK(Gpu().download(library.results[0]) == Row{11, 22, 33, 44});
  }
  CHECK(Gpu::count("bytes") == bytes);
}

GPU_TEST("the first image that suits is taken") {
  // The stand-in is sm_86, and refuses cubins.
  DeviceCode device = code();
  device.kernels.insert(device.kernels.begin(), {"add", 1});
  device.images = {{{"bad", "bad"}, 89},
                   {{"bad", "bad"}, 75, 79},
                   {{ptx, "\177ELF"}, 80, 89},
                   {{ptx, ptx}, 86, 86},
                   {{"bad", "bad"}, 80}};
  Library library = compile(sum(), threeRows(), device);
  REQUIRE(library.call({a, b}) == THUNDERC_OK);
  CHECK(Gpu::download(library.results[0]) == expected);
}

GPU_TEST("a GPU may be too old") {
  DeviceCode device = code();
  device.images[0].oldest = 90;
  CHECK(
      compile(sum(), threeRows(), device)
          .failure({a, b}, THUNDERC_UNSUPPORTED_MACHINE) ==
      "cuda:0 is too old: it is sm_86, and this library needs sm_90 or newer");
}

GPU_TEST("tensors have to be on one GPU, or the host") {
  Library library = compile();
  b.as.tensor.device.id = 2;
  CHECK(library.failure({a, b}) == "b: device is cuda:2, but a is on cuda:0");
  CHECK(library.failure({onHost, b}) ==
        "b: device is cuda:2, but the last GPU is cuda:1");
  b.as.tensor.device.type = 8;
  CHECK(library.failure({a, b}) ==
        "b: device is of DLPack type 8, expected cuda or cpu");
}

GPU_TEST("a workspace has to be aligned, and on the GPU") {
  Library library = compile();
  alignas(THUNDERC_CUDA_ALIGNMENT) char local[16];
  library.context.workspace_size = 16;
  for (void *workspace : {static_cast<void *>(local), gpu.allocate(16)}) {
    Gpu other(1);
    library.context.workspace = workspace;
    CHECK(library.failure({onHost, onHost}, THUNDERC_INVALID_CONTEXT) ==
          "context: the workspace is not in the memory of cuda:1");
  }
  library.context.workspace = static_cast<char *>(gpu.allocate(256)) + 64;
  CHECK(library.failure({a, b}, THUNDERC_INVALID_CONTEXT) ==
        "context: the workspace is not aligned to 256 bytes");
}

GPU_TEST("running out of device memory frees the results") {
  Library library = compile(sum(), threeRows(1 << 21));
  // This loads what the library keeps.
  thunderc_value arguments[] = {a, b}, planned = {};
  library.api->plan(arguments, 2, &planned, 1, nullptr, nullptr);
  int64_t bytes = Gpu::count("bytes");
  CHECK(library.failure({a, b}, THUNDERC_OUT_OF_MEMORY) ==
        "cannot allocate 2097152 bytes on cuda:0: out of memory");
  CHECK(library.results[0].kind == THUNDERC_NONE);
  CHECK(Gpu::count("bytes") == bytes);
}

GPU_TEST("after a failure nothing runs, and its message stays") {
  Library library = compile(add("s2", "s0", "s1", /*blocks=*/0) +
                            add("s2", "s0", "s1", 1L << 31) + sum() + R"(
    %status = call i32 @thunderc_rt_fail(ptr %call, i32 0, ptr @reason, i64 1)
    ret i32 %status)");
  int64_t launches = Gpu::count("launches");
  CHECK(library.failure({a, b}, THUNDERC_DEVICE_ERROR) ==
        "cannot launch add: 2147483648 blocks are too many for a grid");
  CHECK(Gpu::count("launches") == launches);
}

GPU_TEST("a sort refuses a row whose positions need over 31 bits") {
  Library library = compile(R"(
    call void @thunderc_rt_cuda_sort(ptr %call, ptr null, i64 1, ptr %s0, i64 4,
      ptr %s2, i64 2147483648, i64 2147483648, i64 1)
  )");
  CHECK(library.failure({a, b}, THUNDERC_DEVICE_ERROR) ==
        "a GPU sorts rows of up to 2147483647 elements, not 2147483648");
}

GPU_TEST("a call that reads the device cannot be captured") {
  Library library = compile(sum() + R"(
    %host = alloca float
    call i32 @thunderc_rt_cuda_fetch(ptr %call, ptr %host, ptr %s2, i64 4)
    %real = load float, ptr %host
    %value = fptosi float %real to i64
    %status = call i32 @thunderc_rt_fail(ptr %call, i32 0, ptr @reason, i64 %value)
    ret i32 %status)");
  void *stream = library.context.stream = Gpu::createStream(), *graph = nullptr;
  library.results[0] = gpu.upload({});
  CHECK(library.failure({a, b}, THUNDERC_INDEX_OUT_OF_RANGE) == "the check 7");
  Gpu::call("cuStreamBeginCapture_v2", stream, 0);
  CHECK(library.failure({a, b}, THUNDERC_DEVICE_ERROR)
            .starts_with("this call cannot be captured in a CUDA graph"));
  Gpu::call("cuStreamEndCapture", stream, &graph);
  Gpu::call("cuGraphDestroy", graph);
}

GPU_TEST("a forked child is refused") {
  Library library = compile();
  REQUIRE(library.call({a, b}) == THUNDERC_OK);
  pid_t child = fork();
  if (child == 0)
    _exit(library.call({a, b}) != THUNDERC_UNSUPPORTED_MACHINE ||
          !strstr(library.context.message, "a forked process cannot use"));
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

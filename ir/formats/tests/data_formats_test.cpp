// .npy files and TVM's JSON. The Python tests compare both with the programs that write them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "ir/formats/npy.h"
#include "ir/formats/tvm_json.h"
#include "support/error.h"

namespace tirproof {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using namespace std::string_literals;

std::string npy(const std::string& header, const std::string& data) {
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

TEST(Npy, EveryTypeAndShapeComesBack) {
  for (const Type type : {Type::Bool, Type::Int8, Type::UInt16, Type::Int64, Type::Float16, Type::Float64}) {
    for (const Shape& shape : {Shape{}, Shape{3}, Shape{2, 0}, Shape{2, 3, 4}}) {
      Tensor tensor(type, shape);
      for (std::int64_t i = 0; i < tensor.size(); ++i) tensor.set_int(i, i + 1);
      const std::string bytes = encode_npy(tensor);
      EXPECT_EQ((bytes.size() - tensor.byte_size()) % 64, 0U);
      EXPECT_TRUE(decode_npy(bytes) == tensor);
    }
  }
}

TEST(Npy, ByteOrderAndFortranOrderAreUndone) {
  const Tensor tensor = decode_npy(
      npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3)}", "\0\0\0\3\0\1\0\4\0\2\0\5"s));
  for (int i = 0; i < 6; ++i) EXPECT_EQ(tensor.get_int(i), i);
}

TEST(Npy, ABadFileIsNamedWithItsCause) {
  const auto of = [](const std::string& type, const std::string& shape) {
    return npy("{'descr': '" + type + "', 'fortran_order': False, 'shape': " + shape + "}", "abcd");
  };
  const std::pair<std::string, std::string> cases[] = {
      {"", "x.npy: it is not a .npy file"},
      {"PK\3\4", ".npz"},
      {of("<f4", "(1,)").substr(0, 20), "ends inside its header"},
      {of("<f4", "(2,)"), "4 bytes of data"},
      {of("<f4", "(4611686018427387905, 4)"), "does not fit"},
      {of("|O", "(1,)"), "astype"},
      {of("<f4", "(-1,)"), "damaged"},
      {npy("{'descr'", ""), "damaged"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { decode_npy(bad.first, "x.npy"); }, ThrowsMessage<InputError>(HasSubstr(bad.second)));
  }
}

TEST(TvmJson, EveryVersionIsRead) {
  const auto first_of = [](const std::string& version) {
    const Source file = source_from_file("corpora/databases/tvm-" + version + "/database_workload.json");
    return read_tvm_workload(file->line(1)).function();
  };
  for (const std::string version : {"0.20", "0.27.dev", "0.27"}) {
    EXPECT_THAT(print_tvmscript(first_of(version)),
                testing::AllOf(HasSubstr("T.axis.remap(\"SSR\", [i, j, k])"),
                               HasSubstr("C[v_i, v_j] = C[v_i, v_j] + A[v_i, v_k] * B[v_k, v_j]"),
                               HasSubstr("T.max(C[v_i0, v_i1], T.float32(0.0))"),
                               HasSubstr("{\"tirx.noalias\": True}")))
        << version;
  }
}

TEST(TvmJson, IndexMapsComeBack) {
  const IndexMap map = read_index_map(
      "lambda i, j: (j // 4, T.Cast('int64', i ^ 3), T.if_then_else(not i < 2, j % 4, 0), T.float32(0.1))");
  for (const Dialect dialect : {Dialect::Tvm020, Dialect::Current}) {
    const IndexMap again = read_tvm_index_map(print_tvm_index_map(map, dialect));
    EXPECT_TRUE(equal(again(map.inputs), map.outputs));
  }
}

TEST(TvmJson, NumbersBeyondJsonAreRead) {
  const IndexMap map = read_tvm_index_map(R"({"root_index": 1, "nodes": [{"type": "None"},
    {"type": "tirx.IndexMap", "data": {"initial_indices": 0, "final_indices": 2}}, {"type": "ffi.Array", "data": [3, 4]},
    {"type": "ir.FloatImm", "data": {"dtype": "float32", "value": -Infinity}},
    {"type": "ir.IntImm", "data": {"dtype": "uint64", "value": 5}}, {"type": "ffi.BigInt", "data": "18446744073709551615"}]})");
  EXPECT_EQ(map.outputs[0].float_value(), -HUGE_VAL);
  EXPECT_TRUE(equal(map.outputs[1], make_int(-1, Type::UInt64)));
}

TEST(TvmJson, ABadGraphIsRefusedWithItsCause) {
  const auto map_of = [](const std::string& nodes) {
    return R"({"root_index": 1, "nodes": [{"type": "None"},
      {"type": "tirx.IndexMap", "data": {"initial_indices": 0, "final_indices": 2}}, {"type": "ffi.Array", "data": [3]},)" +
           nodes + "]}";
  };
  std::string doubling;
  for (int id = 4; id < 64; ++id) {
    doubling += R"({"type": "prim.Add", "data": {"a": )" + std::to_string(id) + R"(, "b": )" +
                std::to_string(id) + "}},";
  }
  const std::pair<std::string, std::string> cases[] = {
      {"{", "not JSON"},
      {"[]", "not a node graph"},
      {std::string(1000, '['), "limit of 200"},
      {map_of(R"({"type": "prim.Not", "data": {"a": 9}})"), "no node 9"},
      {map_of(R"({"type": "prim.Not", "data": {}})"), "has no `a`"},
      {map_of(R"({"type": "prim.Not", "data": {"a": 3}})"), "limit"},
      {map_of(doubling + R"({"type": "ir.IntImm", "data": {"dtype": "int32", "value": 1}})"), "limit"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { read_tvm_index_map(bad.first); }, ThrowsMessage<InputError>(HasSubstr(bad.second)));
  }
  EXPECT_THAT([] { read_tvm_workload(R"(["1", "AAAAAAAAAAB7"])"); },
              ThrowsMessage<InputError>(HasSubstr("cut short")));
}

}  // namespace
}  // namespace tirproof

#include "store/tensor_file.h"

#include <sys/resource.h>

#include <csignal>

#include "store/atomic_file.h"
#include "store/names.h"
#include "tests/store/scratch.h"

namespace assay {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using namespace std::string_literals;

using TensorFile = ScratchTest;

constexpr Slot kResult{0, 0, Role::reference};

Tensor floats(const std::vector<double>& values) {
  return Tensor::from_doubles(DType::f32, {std::ssize(values)}, values);
}

NamedTensors one_of_each_type() {
  NamedTensors tensors;
  for (int i = 1; i < static_cast<int>(DType::string); ++i) {
    const auto type = static_cast<DType>(i);
    tensors.push_back(
        {to_string(type), Tensor::from_doubles(type, {1, 3}, {lowest(type), 1, highest(type)})});
  }
  return tensors;
}

NamedTensors awkward_values() {
  const Tensor sequence = Tensor::list(DType::f32, {floats({1}), floats({2, 3})});
  return {
      {"block/conv", Tensor::scalar(DType::i64, -7)},
      {"block/conv/bias:0", Tensor::allocate(DType::f32, {2, 0, 3})},
      {"../../up", Tensor::from_strings({3}, {"", "żółw 🐢", "a\0b"s})},
      {"not UTF-8 \xff", Tensor::from_strings({1}, {"\xfe\xff"})},
      {"", Tensor::from_strings({0}, {})},
      {"large enough to map", floats(std::vector<double>(300'000, 0.5))},
      {"sequence", sequence},
      {"empty sequence", Tensor::list(DType::i64, {})},
      {"some", Tensor::list(DType::f32, {floats({4})}, Form::optional_tensor)},
      {"none", Tensor::list(DType::u8, {}, Form::optional_tensor)},
      {"some sequence", Tensor::list(DType::f32, {sequence}, Form::optional_list)},
  };
}

void expect_same_tensors(const NamedTensors& got, const NamedTensors& expected) {
  ASSERT_EQ(got.size(), expected.size());
  for (const NamedTensor& each : expected) {
    const auto found = std::ranges::find(got, each.name, &NamedTensor::name);
    ASSERT_NE(found, got.end()) << each.name;
    EXPECT_TRUE(identical(found->tensor, each.tensor)) << each.name;
  }
}

TEST_F(TensorFile, Hdf5KeepsEveryTypeAndTheOrder) {
  const NamedTensors written = one_of_each_type();
  save("a.h5", {{kResult, written}});
  const NamedTensors read = read_tensor_file(path("a.h5")).at(0).tensors;
  expect_same_tensors(read, written);
  for (size_t i = 0; i < read.size(); ++i) EXPECT_EQ(read[i].name, written[i].name);
}

TEST_F(TensorFile, NpzWidensWhatNumpyLacksWithoutChangingValues) {
  const NamedTensors written = one_of_each_type();
  save("a.npz", {{kResult, written}});
  const NamedTensors read = read_tensor_file(path("a.npz")).at(0).tensors;
  std::string types;
  for (size_t i = 0; i < written.size(); ++i) {
    EXPECT_EQ(read.at(i).tensor.doubles(), written[i].tensor.doubles()) << written[i].name;
    types += to_string(read[i].tensor.dtype()) + " ";
  }
  EXPECT_EQ(
      types,
      "f64 f32 f16 f32 f32 f32 f32 f32 f32 f32 bool i8 u8 i8 u8 i8 u8 i16 u16 i32 u32 i64 u64 ");
}

TEST_F(TensorFile, AwkwardNamesShapesStringsAndListsSurvive) {
  for (const std::string name : {"a.h5", "a.npz", "folder/"}) {
    SCOPED_TRACE(name);
    save(name, {{kResult, awkward_values()}});
    expect_same_tensors(read_tensor_file(path(name)).at(0).tensors, awkward_values());
  }
}

TEST_F(TensorFile, SlotsSurviveAndOnlyHdf5KeepsInputs) {
  std::vector<TensorGroup> groups;
  for (const int index : {0, 2, 10}) {
    for (const Role role : {Role::inputs, Role::reference, Role::backend}) {
      groups.push_back({{index, index + 1, role}, {{"y", floats({1.0 * std::ssize(groups)})}}});
    }
  }
  for (const std::string name : {"a.h5", "a.npz", "folder/"}) {
    save(name, groups);
    auto expected = groups;
    std::erase_if(expected, [&](const TensorGroup& group) {
      return group.slot.role == Role::inputs && name != "a.h5";
    });
    const auto read = read_tensor_file(path(name));
    ASSERT_EQ(read.size(), expected.size()) << name;
    for (size_t i = 0; i < read.size(); ++i) {
      EXPECT_EQ(read[i].slot, expected[i].slot) << name;
      expect_same_tensors(read[i].tensors, expected[i].tensors);
    }
  }
}

TEST_F(TensorFile, ARepeatedNameIsWrittenOnce) {
  for (const std::string name : {"a.h5", "a.npz", "y.npy"}) {
    save(name, {{kResult, {{"y", floats({1})}, {"y", floats({1})}}}});
    expect_same_tensors(read_tensor_file(path(name)).at(0).tensors, {{"y", floats({1})}});
  }
}

TEST_F(TensorFile, AFileMayHoldNothing) {
  for (const std::string name : {"a.h5", "a.npz", "folder/"}) {
    save(name, {});
    EXPECT_THAT(read_tensor_file(path(name)), IsEmpty()) << name;
  }
}

TEST_F(TensorFile, NamesNeverLeaveTheFolder) {
  const Tensor x = floats({1});
  save("out/", {{kResult, {{"../x", x}, {"/etc/x", x}, {"..", x}, {"-rf", x}}}});
  EXPECT_THAT(files(), ElementsAre("out", "out/%2Drf.npy", "out/%2E.%2Fx.npy", "out/%2E..npy",
                                   "out/%2Fetc%2Fx.npy"));
  const std::string long_name(300, 'a');
  save("long/", {{kResult, {{long_name + "1", x}, {long_name + "2", x}}}});
  EXPECT_EQ(read_tensor_file(path("long")).at(0).tensors.size(), 2);
}

TEST_F(TensorFile, AFormatForOneTensorRefusesTwo) {
  for (const std::string name : {"a.npy", "a.raw"}) {
    EXPECT_THAT(
        [&] {
          save(name, {{kResult, {{"y", floats({1})}, {"z", floats({2})}}}});
        },
        fails_with("holds one tensor"));
  }
  EXPECT_THAT(files(), IsEmpty());
}

TEST_F(TensorFile, ABadDestinationFailsAtOnce) {
  EXPECT_THAT([&] { TensorWriter::create(path("a.txt")); }, fails_with("a.txt: the extension"));
  for (const std::string name : {"no/a.h5", "no/a.npz", "no/folder/"}) {
    EXPECT_THAT([&] { TensorWriter::create(path(name)); }, fails_with(name + ": cannot write it"));
  }
}

TEST_F(TensorFile, NothingIsLeftWithoutCommitOrAfterASignal) {
  for (const std::string name : {"a.h5", "a.npz", "a.npy", "folder/"}) {
    TensorWriter::create(path(name))->add(kResult, "y", floats({1}));
    EXPECT_THAT(files(), IsEmpty()) << name;
    const auto writer = TensorWriter::create(path(name));
    writer->add(kResult, "y", floats({1}));
    remove_unfinished_files();
    EXPECT_THAT(files(), IsEmpty()) << name;
  }
}

TEST_F(TensorFile, AFailedWriteNamesTheCauseAndKeepsTheOldFile) {
  const NamedTensors tensors = {{"y", floats(std::vector<double>(1000, 1))}};
  for (const std::string name : {"a.h5", "a.npz", "a.npy"}) {
    save(name, {{kResult, tensors}});
    const size_t size = contents(name).size();
    write_file(path(name), "old");
    // A limit on file size stands in for a disk that fills at the start, the middle or the end.
    for (const size_t room : {size_t{10}, size / 2, size - 1}) {
      rlimit usual{};
      ::getrlimit(RLIMIT_FSIZE, &usual);
      const rlimit small{room, usual.rlim_max};
      std::string message;
      std::signal(SIGXFSZ, SIG_IGN);
      ::setrlimit(RLIMIT_FSIZE, &small);
      try {
        save(name, {{kResult, tensors}});
      } catch (const Error& error) {
        message = error.what();
      }
      ::setrlimit(RLIMIT_FSIZE, &usual);
      EXPECT_THAT(message, testing::ContainsRegex(name + ": .*File too large$")) << room;
      EXPECT_EQ(contents(name), "old");
    }
  }
  EXPECT_THAT(files(), ElementsAre("a.h5", "a.npy", "a.npz"));
}

TEST_F(TensorFile, EveryTruncationIsAnErrorThatNamesTheFile) {
  for (const std::string name : {"a.h5", "a.npz", "a.npy"}) {
    save(name, {{kResult, {{"y", floats({1, 2, 3})}}}});
    const std::string whole = contents(name);
    for (size_t size = 0; size < whole.size(); size += 1 + size / 16) {
      write_file(path(name), whole.substr(0, size));
      EXPECT_THAT([&] { read_tensor_file(path(name)); },
                  fails_with(name + (size == 0 ? ": the file is empty" : ": it is truncated")));
    }
  }
}

TEST_F(TensorFile, AFolderGivesItsFilesAsCasesInNaturalOrder) {
  save("10.npz", {{{}, {{"x", floats({3})}}}});
  save("9.h5", {{{0, 0, Role::inputs}, {{"x", floats({0})}}},
                {kResult, {{"y", floats({9})}}},
                {{1, 0, Role::inputs}, {{"x", floats({1})}}},
                {{1, 1, Role::inputs}, {{"x", floats({2})}}}});
  write_file(path("README"), "not a tensor");
  write_file(path("._10.npz"), "left by macOS");
  const auto cases = read_input_cases(path(""));
  ASSERT_EQ(cases.size(), 3);
  EXPECT_EQ(cases[1].origin, path("9.h5 case 1"));
  EXPECT_EQ(cases[2].origin, path("10.npz"));
  expect_same_tensors(cases[0].steps.at(0), {{"x", floats({0})}});
  expect_same_tensors(cases[1].steps.at(1), {{"x", floats({2})}});
}

TEST_F(TensorFile, AFolderOfArraysIsOneCase) {
  save("mask.npy", {{{}, {{"ignored", floats({5})}}}});
  write_file(path("image.bin"), "\1\2");
  const auto cases = read_input_cases(path(""));
  ASSERT_EQ(cases.size(), 1);
  expect_same_tensors(cases[0].steps.at(0), {{"image", Tensor::from_ints(DType::u8, {2}, {1, 2})},
                                             {"mask", floats({5})}});
  EXPECT_THAT(cases[0].raw, ElementsAre("image"));
}

TEST_F(TensorFile, OnnxTestDataHasASetForEachCase) {
  const NamedTensors inputs = {{"x", floats({1})}, {"s", Tensor::list(DType::f32, {floats({2})})}};
  const auto write = [&] {
    auto writer = TensorWriter::create_folder(path("data"), FolderFormat::onnx_test_data);
    for (const NamedTensor& each : inputs)
      writer->add({0, 0, Role::inputs}, each.name, each.tensor);
    writer->add({1, 0, Role::reference}, "y", floats({3}));
    return writer;
  };
  write();
  EXPECT_THAT(files(), IsEmpty());
  write()->commit();
  EXPECT_THAT(files(),
              ElementsAre("data", "data/test_data_set_0", "data/test_data_set_0/input_0.pb",
                          "data/test_data_set_0/input_1.pb", "data/test_data_set_1",
                          "data/test_data_set_1/output_0.pb"));
  const auto cases = read_input_cases(path("data"));
  ASSERT_EQ(cases.size(), 2);
  expect_same_tensors(cases[0].steps.at(0), inputs);
  EXPECT_THAT(cases[1].steps.at(0), IsEmpty());
}

TEST_F(TensorFile, InputsThatAreNotThereAreAnError) {
  EXPECT_THAT([&] { read_input_cases(path("")); }, fails_with("holds no tensor files"));
  save("a.h5", {{kResult, {{"y", floats({1})}}}});
  EXPECT_THAT([&] { read_input_cases(path("a.h5")); }, fails_with("results, but no inputs"));
}

TEST_F(TensorFile, WriteFileKeepsALinkAndTheModeOfItsTarget) {
  namespace fs = std::filesystem;
  write_file(path("real"), "old");
  fs::permissions(path("real"), fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("real", path("link"));
  write_file(path("link"), "new");
  EXPECT_EQ(contents("real"), "new");
  EXPECT_EQ(fs::status(path("real")).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST(NaturalOrder, ComparesNumbersByValue) {
  std::vector<std::string> names = {"x10", "x9", "x011", "w", "x0", "x100"};
  std::ranges::sort(names, natural_less);
  EXPECT_THAT(names, ElementsAre("w", "x0", "x9", "x10", "x011", "x100"));
}

}  // namespace
}  // namespace assay

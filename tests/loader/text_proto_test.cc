#include <gmock/gmock.h>

#include "loader/format.h"
#include "loader/text_proto/reader.h"
#include "loader/wire.h"

namespace assay {
namespace {

using namespace std::string_literals;

std::string encode(std::string_view text) {
  static const text_proto::Schema schema(R"(
    Item { count=1:int name=2:string item=3:Item scale=4:float on=5:bool side=6:Side wide=7:double }
    enum Side { LEFT=0 RIGHT=1 }
  )");
  return text_proto::to_wire(text, schema["Item"]);
}

TEST(TextProto, GivesTheBytesOfTheEncodingGuide) {
  const std::pair<std::string, std::string> cases[] = {
      {"count: 150", "\x08\x96\x01"},
      {"count: [0x10, 010]; count: -1,", "\x08\x10\x08\x08\x08" + std::string(9, '\xff') + "\x01"},
      {"item { count: 150 } item: <>", "\x1a\x03\x08\x96\x01\x1a\x00"s},
      {R"(name: "a\n" '\101\x42\u00e9"\0')",
       "\x12\x08"
       "a\nAB\xc3\xa9\"\0"s},
      {"scale: -1.5e+0f scale: inf scale: 1e999",
       "\x25\0\0\xc0\xbf\x25\0\0\x80\x7f\x25\0\0\x80\x7f"s},
      {"wide: .5", "\x39\0\0\0\0\0\0\xe0\x3f"s},
      {"\xef\xbb\xbf# note\r\non: true # more\r\nside: RIGHT\r\n", "\x28\x01\x30\x01"},
      {"new { a: [1, -x] [b.c] { d: '}' } } on: f",
       wire::field(text_proto::kUnknownField, "new { a: [1, -x] [b.c] { d: '}' } }") + "\x28\0"s},
  };
  for (const auto& [text, bytes] : cases) EXPECT_EQ(encode(text), bytes) << text;
}

TEST(TextProto, ErrorsGiveTheLineAndColumn) {
  std::string deep;
  for (int i = 0; i < 100000; ++i) deep += "a{";
  const std::pair<std::string, std::string> cases[] = {
      {"count: 1\r\n count: 1.5", "line 2, column 9: expected an integer"},
      {"item {\n on: true", "line 1, column 6: the file ends before"},
      {"name: \"a\n\"", "line 1, column 7: this string is not closed"},
      {"side: UP", "line 1, column 7: \"side\" cannot be UP"},
      {"count 1", "line 1, column 7: expected ':' or '{', not '1'"},
      {deep, "nested more than 100 deep"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT([&text = text] { encode(text); },
                testing::ThrowsMessage<InvalidInput>(testing::HasSubstr(message)));
  }
}

TEST(Format, IsKnownByContent) {
  using wire::field;
  const std::string node = field(1, field(1, "x") + field(2, "Const") + field(5, "weights"));
  const std::pair<std::string, Format> cases[] = {
      {field(1, 8) + field(2, "pytorch") + field(7, "graph"), Format::other},
      {node, Format::graphdef},
      {node.substr(0, node.size() - 3), Format::graphdef},
      {field(1, "net") + field(100, field(1, "relu1") + field(2, "ReLU")), Format::caffe},
      {field(2, field(2, "x") + field(4, "relu1") + field(5, 18)), Format::caffe},
      {field(2, field(1, "x") + field(2, "y") + field(4, "Relu")), Format::caffe2},
      {"# a graph\nnode { name: 'x' }", Format::graphdef},
      {"name: 'net'\nlayer { }", Format::caffe},
      {"name: 'net'\nop { }", Format::caffe2},
      {"Dear reader", Format::other},
  };
  for (const auto& [content, format] : cases) {
    EXPECT_EQ(format_of_content(content), format) << content;
  }
}

}  // namespace
}  // namespace assay

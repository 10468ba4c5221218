#include "loader/caffe2/net_file.h"

#include "loader/text_proto/reader.h"
#include "loader/wire.h"

namespace assay::caffe2 {
namespace {

constexpr std::string_view kNetTable = R"(
Net { name=1:string op=2:Operator type=3:string arg=6:Argument external_input=7:string
  external_output=8:string }
Operator { input=1:string output=2:string name=3:string type=4:string arg=5:Argument
  engine=7:string }
Argument { name=1:string f=2:float i=3:int s=4:string floats=5:float ints=6:int strings=7:string }
)";

blobs::Attribute read_argument(std::string_view encoded) {
  blobs::Attribute argument;
  std::string floats;
  wire::for_each_field(encoded, "an argument", [&](const wire::Field& field) {
    const uint32_t number = field.number;
    if (number == 1) argument.name = field.text();
    if (number == 2 || number == 5) field.append_fixed(floats, sizeof(float));
    if (number == 3 || number == 6) field.append_integers(argument.integers);
    if (number == 4 || number == 7) argument.texts.push_back(field.text());
  });
  argument.reals = blobs::floats_from(std::move(floats));
  return argument;
}

blobs::Step read_operator(const Bytes& encoded, int index) {
  blobs::Step step{.index = index, .encoded = encoded};
  wire::for_each_field(encoded.view, "an operator", [&](const wire::Field& field) {
    if (field.number == 1) step.inputs.push_back(field.text());
    if (field.number == 2) step.outputs.push_back(field.text());
    if (field.number == 3) step.name = field.text();
    if (field.number == 4) step.op = field.text();
    if (field.number != 5) return;
    blobs::Attribute argument = read_argument(field.bytes());
    // Caffe2 lets an argument be repeated with the same value.
    if (step.find(argument.name) == nullptr) step.attributes.push_back(std::move(argument));
  });
  return step;
}

}  // namespace

NetFile::NetFile(const Bytes& file) {
  static const text_proto::Schema schema(kNetTable);
  encoded = text_proto::as_wire(file, schema["Net"]);
  wire::for_each_field(encoded.view, "the net", [&](const wire::Field& field) {
    if (field.number == kExternalInput) inputs.push_back(field.text());
    if (field.number == kExternalOutput) outputs.push_back(field.text());
    if (field.number != kOperator) return;
    steps.push_back(read_operator(encoded.part(field.bytes()), static_cast<int>(steps.size())));
  });
}

std::string encode_operator(const blobs::Step& step) {
  return wire::field(kOperator, step.encode(1, 2));
}

}  // namespace assay::caffe2

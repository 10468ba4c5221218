#include "loader/graphdef/node.h"

#include "loader/graphdef/signature.h"
#include "loader/graphdef/tensor_proto.h"

namespace assay::graphdef {

TfNode::TfNode(const Step& step, Builder& builder, const Exprs& operands, Promises& promises)
    : step_(step),
      builder_(builder),
      operands_(operands),
      promises_(promises),
      was_read_(step.node->attributes.size()) {
  if (const Signature* signature = find_signature(def().op)) {
    output_codes_ = signature->output_codes(def());
  }
  for (int i = 0; i < std::ssize(promises); ++i) {
    const bool is_told = i < output_count() && wants_output(i);
    promises[i] = {is_told ? dtype_from_code(output_codes_[i]) : DType::unknown};
  }
}

Expr TfNode::input(int i) const {
  require(i >= 0 && i < input_count(), "it has only {} inputs", input_count());
  return operands_[i];
}

Exprs TfNode::inputs(int first, int spared) const {
  require(first + spared <= input_count(), "it has only {} inputs", input_count());
  return {operands_.begin() + first, operands_.end() - spared};
}

Dims TfNode::constant_integers(int i) const {
  require(is_integer(input(i).dtype()), "input {} must hold integers, not {}", i, input(i).type());
  return input(i).constant().ints();
}

int64_t TfNode::constant_integer(int i) const {
  const Dims values = constant_integers(i);
  require(values.size() == 1, "input {} must be one integer, not {}", i, input(i).type());
  return values[0];
}

bool TfNode::wants_output(int i) const {
  return i < std::ssize(step_.outputs) && !step_.outputs[i].empty();
}

DType TfNode::output_dtype(int i) const {
  return plain_dtype(i < output_count() ? output_codes_[i] : int64_t{kNoType});
}

void TfNode::promise(int output, Shape shape) {
  if (wants_output(output)) promises_[output].shape = std::move(shape);
}

Expr TfNode::keeping_rank(int input_index) {
  const Expr x = input(input_index);
  for (int i = 0; i < std::ssize(promises_) && x.shape().has_rank(); ++i) {
    promise(i, Shape::of_rank(x.rank()));
  }
  return x;
}

const Attribute* TfNode::take(std::string_view name, Attribute::Kind kind, bool is_list,
                              bool is_optional) {
  const Attribute* found = def().find(name);
  require(found != nullptr || is_optional, "attribute \"{}\" is missing", name);
  if (found == nullptr) return nullptr;
  was_read_[found - def().attributes.data()] = true;
  if (found->kind == Attribute::kPlaceholder) {
    unsupported("attribute \"{}\" is a parameter of its function", name);
  }
  const size_t count =
      found->integers.size() + found->reals.size() + found->texts.size() + found->messages.size();
  require(is_list ? count == 0 || (found->kind == kind && found->is_list)
                  : count == 1 && found->kind == kind && !found->is_list,
          "attribute \"{}\" holds the wrong kind of value", name);
  return found;
}

int64_t TfNode::integer(std::string_view name, std::optional<int64_t> otherwise) {
  const Attribute* found = take(name, Attribute::kInteger, false, otherwise.has_value());
  return found != nullptr ? found->integers[0] : otherwise.value_or(0);
}

bool TfNode::flag(std::string_view name, bool otherwise) {
  const Attribute* found = take(name, Attribute::kFlag, false, true);
  return found != nullptr ? found->integers[0] != 0 : otherwise;
}

double TfNode::real(std::string_view name, std::optional<double> otherwise) {
  const Attribute* found = take(name, Attribute::kReal, false, otherwise.has_value());
  return found != nullptr ? found->reals[0] : static_cast<float>(otherwise.value_or(0));
}

std::string TfNode::text(std::string_view name, const std::optional<std::string>& otherwise) {
  const Attribute* found = take(name, Attribute::kText, false, otherwise.has_value());
  return found != nullptr ? found->texts[0] : otherwise.value_or("");
}

Dims TfNode::integers(std::string_view name, const std::optional<Dims>& otherwise) {
  const Attribute* found = take(name, Attribute::kInteger, true, otherwise.has_value());
  return found != nullptr ? found->integers : otherwise.value_or(Dims());
}

std::vector<double> TfNode::reals(std::string_view name) {
  return take(name, Attribute::kReal, true, false)->reals;
}

Names TfNode::texts(std::string_view name) {
  const Attribute* found = take(name, Attribute::kText, true, true);
  return found != nullptr ? found->texts : Names();
}

Shape TfNode::shape(std::string_view name) {
  const Attribute* found = take(name, Attribute::kShape, false, true);
  return found != nullptr ? read_shape(found->messages[0].view) : Shape();
}

Tensor TfNode::tensor(std::string_view name) {
  return read_tensor(take(name, Attribute::kTensor, false, false)->messages[0]);
}

DType TfNode::dtype(std::string_view name) const {
  return plain_dtype(def().integer(name, kNoType));
}

void TfNode::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const Attribute* found = def().find(name))
      was_read_[found - def().attributes.data()] = true;
  }
}

bool TfNode::has_channels_last() {
  return choice<bool>("data_format",
                      {{"NHWC", true}, {"NDHWC", true}, {"NCHW", false}, {"NCDHW", false}});
}

void TfNode::require_all_read() const {
  using enum Attribute::Kind;
  for (size_t i = 0; i < was_read_.size(); ++i) {
    const Attribute& attribute = def().attributes[i];
    // Types and counts repeat what the operands show, and functions were read with the bodies.
    const bool says_nothing_new = attribute.kind == kType || attribute.kind == kFunction ||
                                  attribute.kind == kEmpty || attribute.name == "N" ||
                                  (attribute.kind == kPlaceholder && attribute.name[0] == 'T');
    if (was_read_[i] || says_nothing_new || attribute.name.starts_with('_')) continue;
    unsupported("attribute \"{}\" is not supported", attribute.name);
  }
}

}  // namespace assay::graphdef

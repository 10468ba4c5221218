#include "loader/blobs/node.h"

#include <algorithm>

namespace assay::blobs {

Expr BlobNode::input(int i) const {
  require(i < input_count(), "input {} is missing", i);
  return operands_[i];
}

Exprs BlobNode::inputs() const {
  input(0);
  return {operands_.begin(), operands_.begin() + input_count()};
}

Expr BlobNode::weights(int i) const {
  require(step_.weight_count > 0,
          "it has no weights: --weights must give a caffemodel with a layer of this name");
  require(i < step_.weight_count, "it has {} blobs of weights, but needs {}", step_.weight_count,
          i + 1);
  return operands_[input_count() + i];
}

Expr BlobNode::weights(int i, const Dims& dims) const {
  const Expr blob = weights(i);
  Dims saved = blob.shape().dims();
  if (saved.size() == dims.size() &&
      std::ranges::equal(saved, dims, [](Dim a, Dim b) { return may_equal(a, b); })) {
    return blob;
  }
  while (saved.size() > dims.size() && saved[0] == 1) saved.erase(saved.begin());
  while (saved.size() > dims.size() && saved.back() == 1) saved.pop_back();
  if (saved.size() < dims.size()) saved.insert(saved.begin(), dims.size() - saved.size(), 1);
  require(may_equal(Shape(saved), Shape(dims)), "its weights are {}, but the layer needs {}",
          blob.type(), dims_text(dims));
  return reshape(blob, {assay::integers(builder_, saved)});
}

const Attribute* BlobNode::read(std::string_view name) {
  const Attribute* attribute = step_.find(name);
  if (attribute != nullptr) was_read_[attribute - step_.attributes.data()] = true;
  return attribute;
}

Dims BlobNode::integers(std::string_view name) {
  const Attribute* attribute = read(name);
  if (attribute == nullptr) return {};
  require(!attribute->reals && attribute->texts.empty(), "\"{}\" must hold integers", name);
  return attribute->integers;
}

std::vector<double> BlobNode::reals(std::string_view name) {
  const Attribute* attribute = read(name);
  if (attribute == nullptr) return {};
  require(attribute->texts.empty(), "\"{}\" must hold numbers", name);
  if (attribute->reals) return attribute->reals.doubles();
  return {attribute->integers.begin(), attribute->integers.end()};
}

int64_t BlobNode::integer(std::string_view name, std::optional<int64_t> otherwise) {
  const Dims values = integers(name);
  require(!values.empty() || otherwise, "\"{}\" is missing", name);
  const int64_t value = values.empty() ? *otherwise : values.back();
  require(value == static_cast<int32_t>(value), "\"{}\" cannot be {}", name, value);
  return value;
}

double BlobNode::real(std::string_view name, std::optional<double> otherwise) {
  const std::vector<double> values = reals(name);
  require(!values.empty() || otherwise, "\"{}\" is missing", name);
  // Attributes are float32, and so are their defaults.
  return static_cast<float>(values.empty() ? *otherwise : values.back());
}

std::string BlobNode::text(std::string_view name, std::string_view otherwise) {
  const Attribute* attribute = read(name);
  if (attribute == nullptr) return std::string(otherwise);
  require(!attribute->texts.empty(), "\"{}\" must be a word", name);
  return attribute->texts.back();
}

void BlobNode::ignore(const std::vector<std::string_view>& names) {
  for (const std::string_view name : names) read(name);
}

Expr BlobNode::floats(const std::vector<double>& values) const {
  return builder_.constant(Tensor::from_doubles(DType::f32, {std::ssize(values)}, values));
}

Expr BlobNode::scalar(DType dtype, double value) const {
  return builder_.constant(Tensor::scalar(dtype, value));
}

void BlobNode::require_all_read() const {
  for (size_t i = 0; i < was_read_.size(); ++i) {
    if (!was_read_[i]) unsupported("unknown attribute \"{}\"", step_.attributes[i].name);
  }
}

void Rules::add(const std::string& op, Rule rule) {
  if (!rules_.emplace(op, std::move(rule)).second) throw InternalError("two rules for " + op);
}

void Rules::add(const std::string& op, std::function<Expr(BlobNode&)> rule) {
  add(op, Rule([one = std::move(rule)](BlobNode& node) { return Exprs{one(node)}; }));
}

void Rules::add(const std::string& op, Function function) {
  add(op, [function](BlobNode& node) { return unary(function, node.input(0)); });
}

}  // namespace assay::blobs

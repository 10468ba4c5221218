// Rotary position embeddings: ONNX's, and onnxruntime's older operator.
#include "lower/rotary.h"

#include "loader/onnx/rules/attention.h"

namespace assay::onnx {
namespace {

Pairing read_pairing(OnnxNode& node) {
  return node.flag("interleaved", false) ? Pairing::neighbours : Pairing::halves;
}

/// Applies `rotate` to the first input, as [batch, heads, tokens, features].
template <class Rotate>
Expr rotate_heads(OnnxNode& node, Dim heads, Dim pairs, Rotate rotate) {
  const Expr x = node.input(0);
  const Expr by_head = x.rank() == 4 ? x : split_heads(x, heads);
  const int64_t given = node.integer("rotary_embedding_dim", 0);
  const Dim turned = given == 0 ? by_head.known_dim(3) : given;
  require(turned % 2 == 0 && turned / 2 == pairs, "{} features turn, but there are {} cosines",
          turned, pairs);
  return x.rank() == 4 ? rotate(by_head) : merge_heads(rotate(by_head));
}

Expr rotary_embedding(OnnxNode& node) {
  node.promise(0, node.input(0).type());
  const Expr cos = node.input(1);
  const Expr sin = node.input(2);
  const Pairing pairing = read_pairing(node);
  return rotate_heads(node, node.integer("num_heads", 0), cos.known_dim(-1), [&](Expr x) {
    if (node.has_input(3)) return rotate_by_position(x, cos, sin, node.input(3), pairing);
    require(cos.rank() == 3, "without positions, {} must be [batch, tokens, pairs]", cos.type());
    return rotate_pairs(x, unsqueeze(cos, {1}), unsqueeze(sin, {1}), pairing);
  });
}

Expr runtime_rotary_embedding(OnnxNode& node) {
  node.ignore({"is_packed_batching"});  // it only lifts a check on the length
  node.promise(0, node.input(0).type());
  if (node.real("scale", 1) != 1) unsupported("a scale other than 1 has no defined meaning");
  const Dim pairs = node.input(2).known_dim(-1);
  Dim heads = node.integer("num_heads", 0);
  if (heads == 0 && pairs > 0) heads = node.input(0).known_dim(-1) / 2 / pairs;
  return rotate_heads(node, heads, pairs, [&](Expr x) {
    Expr positions = node.input(1);
    if (positions.rank() < 2) {  // that of the first token
      positions = reshape(positions, {1.0, 1.0}) + iota(size_of(x, 2));
    }
    return rotate_by_position(x, node.input(2), node.input(3), positions, read_pairing(node));
  });
}

}  // namespace

void add_rotary_rules(Rules& rules) {
  rules.add("RotaryEmbedding", rotary_embedding);
  rules.add("com.microsoft.RotaryEmbedding", runtime_rotary_embedding);
}

}  // namespace assay::onnx

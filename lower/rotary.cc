#include "lower/rotary.h"

namespace assay {

Expr rotate_pairs(Expr x, Expr cos, Expr sin, Pairing pairing) {
  const Dim pairs = cos.known_dim(-1);
  const Dim features = x.known_dim(-1);
  require(may_equal(cos.shape(), sin.shape()), "the cosines {} and the sines {} differ in shape",
          cos.type(), sin.type());
  require(pairs <= features / 2, "{} has no {} pairs of features to turn", x.type(), pairs);
  const auto half = static_cast<double>(pairs);
  const bool in_halves = pairing == Pairing::halves;
  const Expr a = in_halves ? slice(x, -1, 0.0, half) : slice(x, -1, 0.0, 2 * half, 2);
  const Expr b = in_halves ? slice(x, -1, half, 2 * half) : slice(x, -1, 1.0, 2 * half, 2);
  Exprs parts{multiply_add(a, cos, b * -sin), multiply_add(a, sin, b * cos)};
  require(may_equal(parts[0].shape(), a.shape()), "the cosines {} do not broadcast to {}",
          cos.type(), x.type());
  if (!in_halves) {
    const Expr paired = concat({unsqueeze(parts[0], {-1}), unsqueeze(parts[1], {-1})}, -1);
    parts = {merge_axes(paired, x.rank() - 1, x.rank() + 1)};
  }
  if (2 * pairs < features) parts.push_back(slice(x, -1, 2 * half, kToTheEnd));
  return concat(parts, -1);
}

Expr rotate_by_position(Expr x, Expr cos_table, Expr sin_table, Expr positions, Pairing pairing) {
  require(positions.rank() == 2, "the positions {} are not [batch, tokens]", positions.type());
  const auto rows = [&](Expr table) {
    require(table.rank() == 2, "the table {} is not [positions, pairs]", table.type());
    return unsqueeze(gather(table, positions), {1});
  };
  return rotate_pairs(x, rows(cos_table), rows(sin_table), pairing);
}

}  // namespace assay

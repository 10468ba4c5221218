// Random draws. These rules never wait, since a node that waits is not known to be random.
#include "kernels/host/random.h"

#include "ir/random.h"
#include "loader/graphdef/rules.h"

namespace assay::graphdef {
namespace {

Expr draw(TfNode& node, Distribution distribution, const Exprs& operands) {
  const uint64_t seed =
      derive_seed(derive_seed(node.integer("seed", 0), node.integer("seed2", 0)), node.def().name);
  const Random op{distribution, static_cast<uint32_t>(seed)};
  return convert(node.builder().emit(op, operands), node.output_dtype());
}

TfRule drawing(Distribution distribution) {
  return [distribution](TfNode& node) {
    return draw(node, distribution, {convert(node.input(0), DType::i64)});
  };
}

}  // namespace

void add_random_rules(Rules& rules) {
  rules.add("RandomUniform", drawing(Distribution::uniform));
  rules.add("RandomStandardNormal", drawing(Distribution::normal));
  rules.add("Multinomial", [](TfNode& node) {
    const Expr logits = node.input(0);
    const Expr shape = sizes(node.builder(), {size_of(logits, 0), node.input(1)});
    return draw(node, Distribution::categorical, {shape, softmax(logits, 1)});
  });
}

}  // namespace assay::graphdef

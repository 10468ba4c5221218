"""Passes for the tests to put into TVM's pipeline."""

import tvm
from tvm import relax
from tvm.relax.dpl import is_op, wildcard


@relax.expr_functor.mutator
class Negater(relax.PyExprMutator):
    def visit_call_(self, call):
        return relax.op.negative(call) if isinstance(call.op, relax.GlobalVar) else call


def negate_fused(module):
    """Flips the sign of what each fused function returns."""
    module["main"] = Negater(module).visit_expr(module["main"])
    return relax.transform.LegalizeOps()(module)


@tvm.transform.module_pass(opt_level=3)
def harmless(module, context):
    return module.with_attr("seen", True)


def dense_partitioner(check):
    product = is_op("relax.matmul")(wildcard(), wildcard())
    root = is_op("relax.add")(product, wildcard())
    patterns = [("mine.dense", root, {"root": root}, check)]
    return tvm.transform.Sequential(
        [relax.transform.FuseOpsByPattern(patterns), relax.transform.MergeCompositeFunctions()]
    )


def takes_bias_from_the_right(context):
    """Add commutes in a pattern, so the right operand may be the product and have no `data`."""
    bias = context.matched_bindings[context.annotated_expr["root"].args[1]]
    return bias.data.numpy().ndim == 1


careless_partition = dense_partitioner(takes_bias_from_the_right)
careful_partition = dense_partitioner(lambda context: True)

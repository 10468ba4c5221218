#include "kernels/control/waiting.h"

#include <algorithm>
#include <mutex>

namespace assay {

struct Waiting::Cache {
  /// The rule is told as little as it can do with, so that its graph serves more calls.
  enum class Told : uint8_t { shapes, small_integers, small_values, everything };

  std::mutex mutex;
  Told told = Told::shapes;
  Types operands;
  std::shared_ptr<const Graph> graph;

  Type describe(const Tensor& tensor) const {
    Type type = Type::of(tensor);
    if (tensor.is_list()) {
      if (tensor.form() != Form::optional_list && !tensor.items().empty()) {
        type.shape = tensor.items()[0].dims();
        for (const Tensor& item : tensor.items()) type.shape = either(type.shape, item.dims());
      }
      return told == Told::everything ? type : type.without_value();
    }
    const Told needed = tensor.size() > kMaxTrackedElements ? Told::everything
                        : is_float(tensor.dtype())          ? Told::small_values
                                                            : Told::small_integers;
    return told >= needed ? type : type.without_value();
  }

  static bool same(const Type& a, const Type& b) {
    return a.dtype == b.dtype && a.form == b.form && a.shape == b.shape &&
           identical(a.value, b.value);
  }

  std::shared_ptr<const Graph> graph_for(const Waiting& op, std::span<const Tensor> in) {
    const std::lock_guard lock(mutex);
    for (;; told = static_cast<Told>(static_cast<int>(told) + 1)) {
      Types types;
      for (const Tensor& tensor : in) types.push_back(describe(tensor));
      if (graph && std::equal(types.begin(), types.end(), operands.begin(), same)) return graph;
      try {
        graph = std::make_shared<const Graph>(op.lower(types));
        operands = std::move(types);
        return graph;
      } catch (const NotYetKnown&) {
        if (told == Told::everything) throw InternalError("the rule waits for what never comes");
      }
    }
  }
};

std::shared_ptr<Waiting::Cache> Waiting::new_cache() { return std::make_shared<Cache>(); }

Tensors Waiting::eval(const Call& call) const {
  const std::shared_ptr<const Graph> graph = cache->graph_for(*this, call.in);
  for (size_t i = 0; i < promised.size(); ++i) {
    const Type& type = graph->values[graph->outputs.at(i)].type;
    if (!may_equal(type, promised[i])) {
      throw InternalError(fmt::format("the rule promised {}, but gave {}", promised[i], type));
    }
  }
  return call.executor->run(*graph, {call.in.begin(), call.in.end()});
}

}  // namespace assay

#include "harness/reduce/search.h"

#include <algorithm>

#include "ir/random.h"

namespace assay::reducing {
namespace {

size_t hash_of(const Workload& workload) {
  const std::hash<std::string_view> hash;
  size_t total = hash(workload.model.program({}).files[0].pieces[0].view);
  const Case only = workload.case_at(0);
  for (const Tensor& input : only.steps[0]) {
    total = derive_seed(derive_seed(total, to_string(input)), hash(flattened(input).bytes().view));
  }
  return total;
}

}  // namespace

Search::Search(Examiner& examiner, Specimen whole, Symptom first, const ReduceOptions& options,
               const Progress& progress)
    : examiner_(examiner),
      options_(options),
      progress_(progress),
      best_(std::move(whole)),
      first_(std::move(first)),
      symptom_(first_) {
  if (!first_.culprits.empty()) suspects_ = first_.culprits[0].tensors;
}

bool Search::is_out_of_time() const {
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started_;
  return is_confirmed_ && taken.count() > options_.seconds;
}

bool Search::attempt(std::string_view step, const std::function<Specimen()>& make) {
  if (is_out_of_time()) return false;
  Specimen candidate;
  std::optional<Workload> workload;
  try {
    candidate = make();
    workload.emplace(workload_of(candidate, "the reduced model"));
  } catch (const InvalidInput&) {
    return false;
  } catch (const Unsupported&) {
    return false;
  }
  const Model& model = workload->model;
  const auto is_suspect = [&](const SourceNode& node) {
    return std::ranges::any_of(node.outputs,
                               [&](int x) { return suspects_.contains(model.tensors[x].name); });
  };
  if (!suspects_.empty() && std::ranges::none_of(model.nodes, is_suspect)) return false;
  if (!tried_.insert(hash_of(*workload)).second) return false;
  ++attempts_;
  if (progress_) {
    progress_(fmt::format("attempt {}: {}, from {}", attempts_, step,
                          count_of(std::ssize(best_.draft.nodes), "node")));
  }
  const bool is_inside = std::ranges::all_of(model.nodes, is_suspect);
  const Depth depth = first_.verdict == Verdict::failed ? Depth::outputs
                      : is_inside || suspects_.empty()  ? Depth::nodes_in_doubt
                                                        : Depth::blame;
  Symptom found;
  try {
    found = examiner_.examine(*workload, depth);
  } catch (const InvalidInput&) {
    return false;  // the reference cannot run it on these values
  } catch (const Unsupported&) {
    return false;
  }
  if (!is_same_fault(found, is_inside)) return false;
  best_ = std::move(candidate);
  symptom_ = std::move(found);
  is_confirmed_ = true;
  return true;
}

bool Search::is_same_fault(const Symptom& found, bool is_inside) const {
  if (found.verdict != first_.verdict) return false;
  if (found.verdict == Verdict::failed) {
    if (!options_.match.empty()) return found.message.find(options_.match) != std::string::npos;
    return failure_signature(found.message) == failure_signature(first_.message);
  }
  const auto is_ours = [&](const Culprit& culprit) {
    return std::ranges::any_of(culprit.tensors,
                               [&](const std::string& name) { return suspects_.contains(name); });
  };
  // A neighbour that is wrong in its own way must not stand in for the blamed region.
  if (!is_inside && !suspects_.empty() && std::ranges::none_of(found.culprits, is_ours))
    return false;
  const OutputResult* worst = found.worst_output();
  if (worst == nullptr) return !is_confirmed_ || symptom_.worst_output() == nullptr;
  return !manner_ || is_wrong_alike(*manner_, worst->score);
}

void Search::fix_manner(const OutputResult* like) {
  manner_.reset();
  if (like != nullptr) manner_ = like->score;
}

}  // namespace assay::reducing

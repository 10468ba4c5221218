#include "kernels/control/flow.h"

#include <algorithm>
#include <chrono>

#include "kernels/blocks.h"

namespace assay {
namespace {

bool may_be_one_element(const Type& type) {
  return !type.is_list() && (!type.shape.has_rank() || may_equal(product(type.dims()), 1));
}

bool condition_holds(const Tensor& condition) {
  require(condition.dtype() == DType::boolean && condition.size() == 1,
          "the condition is {}, not one bool", condition);
  return condition.as<uint8_t>()[0] != 0;
}

/// Counts the trips of one loop against the limits in `While`.
class TripCounter {
 public:
  TripCounter() {
    if (depth_++ == 0) nested_trips_ = 0;
  }
  TripCounter(const TripCounter&) = delete;
  TripCounter& operator=(const TripCounter&) = delete;
  ~TripCounter() { --depth_; }

  static void require_room_for(int64_t trips) {
    if (trips > While::kMaxTrips - nested_trips_) {
      unsupported("the loop goes past the limit of {} trips, with those of nested loops",
                  While::kMaxTrips);
    }
  }

  void count(int64_t trip, bool is_conditional) const {
    require_room_for(1);
    ++nested_trips_;
    if (is_conditional && trip > While::kPatientTrips &&
        Clock::now() - start_ > std::chrono::seconds(While::kPatientSeconds)) {
      unsupported("the loop has not ended within the limit of {} trips and {} seconds",
                  While::kPatientTrips, While::kPatientSeconds);
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  static inline thread_local int depth_ = 0;
  static inline thread_local int64_t nested_trips_ = 0;
  Clock::time_point start_ = Clock::now();
};

Shape stack_shape(const Shape& item, Dim count) {
  if (!item.has_rank()) return {};
  Dims dims = item.dims();
  dims.insert(dims.begin(), count);
  return dims;
}

/// The values that the trips give for one result, stacked as they come.
class TripStack {
 public:
  /// `trips` may be unknown.
  TripStack(Type result, Dim trips) : result_(std::move(result)), trips_(trips) {}

  void push(const Tensor& value) {
    require(!value.is_list(), "a loop cannot stack a {}", value);
    if (count_ == 0) {
      item_dims_ = value.dims();
      if (result_.dtype == DType::unknown) result_.dtype = value.dtype();
    }
    require(value.dims() == item_dims_, "trip {} gives {}, but the first gave the shape {}", count_,
            value, Shape(item_dims_));
    const Tensor item = converted(value, result_.dtype);  // a shadow may hold it wider
    const auto bytes = static_cast<int64_t>(item.byte_size());
    if (trips_ == kUnknown && (count_ + 1) * bytes > While::kMaxCollectedBytes && count_ > 0) {
      unsupported("the loop collects more than the limit of {} MB",
                  While::kMaxCollectedBytes >> 20);
    }
    if (count_ == 0 || count_ == buffer_.dim(0)) resize(std::max({trips_, 2 * count_, Dim{1}}));
    std::copy_n(item.data(), bytes, buffer_.mutable_data() + count_++ * bytes);
  }

  Tensor finish(const Type& declared_item) {
    if (count_ == 0) return empty_stack(declared_item);
    if (count_ != buffer_.dim(0)) resize(count_);
    return buffer_;
  }

 private:
  Tensor empty_stack(const Type& declared_item) const {
    const DType dtype = result_.dtype == DType::unknown ? declared_item.dtype : result_.dtype;
    require(dtype != DType::unknown, "no trip tells the type of what the loop collects");
    Shape shape = result_.shape;
    const Shape declared = stack_shape(declared_item.shape, 0);
    if (may_equal(shape, declared)) shape = better_known(shape, declared);
    Dims dims = shape.has_rank() ? shape.dims() : Dims{0};
    std::ranges::replace(dims, kUnknown, 0);
    return Tensor::allocate(dtype, dims);
  }

  void resize(Dim capacity) {
    Tensor resized = Tensor::allocate(result_.dtype, stack_shape(item_dims_, capacity).dims());
    std::copy_n(buffer_.data(), std::min(buffer_.byte_size(), resized.byte_size()),
                resized.mutable_data());
    buffer_ = std::move(resized);
  }

  Type result_;
  Dim trips_;
  Dims item_dims_;
  Dim count_ = 0;
  Tensor buffer_;
};

/// The number of trips, if the operands settle it.
Dim known_trips(const Type& most, const Type& begins, bool is_conditional) {
  if (!begins.is_constant()) return kUnknown;
  if (!condition_holds(begins.value)) return 0;
  return is_conditional || !most.is_constant() ? kUnknown : std::max<Dim>(most.value.int_at(0), 0);
}

}  // namespace

void require_condition(const Type& type) {
  require(
      (type.dtype == DType::boolean || type.dtype == DType::unknown) && may_be_one_element(type),
      "the condition is {}, not one bool", type);
}

Types If::infer(Operands in) const {
  require_condition(in[0]);
  return results;
}

Tensors If::eval(const Call& call) const {
  const bool holds = condition_holds(call.in[0]);
  const Branch& branch = holds ? if_true : if_false;
  if (!branch.graph) {
    // A copy, since whoever catches an error adds places to it.
    try {
      std::rethrow_exception(branch.error);
    } catch (const InvalidInput& error) {
      throw InvalidInput(error);
    }
  }
  const size_t count = branch.graph->inputs.size();
  const auto inputs = holds ? call.in.subspan(1, count) : call.in.last(count);
  return call.executor->run(*branch.graph, {inputs.begin(), inputs.end()});
}

Types While::infer(Operands in) const {
  require(is_integer(in[0].dtype) && may_be_one_element(in[0]),
          "the number of trips is {}, not one integer", in[0]);
  require_condition(in[1]);
  Dim trips = known_trips(in[0], in[1], is_conditional);
  if (trips > kMaxTrips) trips = kUnknown;  // refused if it runs
  Types out;
  for (int i = 0; i < carried; ++i) {
    out.push_back(body->values[body->inputs[1 + i]].type.without_value());
  }
  for (size_t i = carried; i < body->outputs.size() - (is_conditional ? 1 : 0); ++i) {
    const Type& item = body->values[body->outputs[i]].type;
    require(!item.is_list(), "a loop cannot stack a {}", item);
    out.push_back({item.dtype, stack_shape(item.shape, trips)});
  }
  return out;
}

Tensors While::eval(const Call& call) const {
  const TripCounter counter;
  const Dim trips = known_trips(Type::of(call.in[0]), Type::of(call.in[1]), is_conditional);
  TripCounter::require_room_for(trips);
  std::vector<TripStack> stacks;
  for (const Type& result : call.out.subspan(carried)) stacks.emplace_back(result, trips);
  const auto captured = call.in.subspan(2 + carried);
  Tensors state(call.in.begin() + 2, call.in.begin() + 2 + carried);

  const int64_t most = call.in[0].int_at(0);
  bool goes_on = condition_holds(call.in[1]);
  for (int64_t trip = 0; goes_on && trip < most; ++trip) {
    counter.count(trip, is_conditional);
    Tensors inputs;
    inputs.reserve(body->whole.slots);
    inputs.push_back(Tensor::allocate(DType::i64, {}));
    inputs[0].as_mutable<int64_t>()[0] = trip;
    std::ranges::move(state, std::back_inserter(inputs));
    inputs.insert(inputs.end(), captured.begin(), captured.end());
    state = call.executor->run(*body, std::move(inputs));
    if (is_conditional) goes_on = condition_holds(state.back());
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push(state[carried + i]);
    state.resize(carried);
  }
  for (size_t i = 0; i < stacks.size(); ++i) {
    state.push_back(stacks[i].finish(i < declared.size() ? declared[i] : Type()));
  }
  return state;
}

}  // namespace assay

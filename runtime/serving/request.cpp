#include <hetbench/serving.hpp>

namespace hetbench::serving {

Request::~Request() {
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [&] { return status_ != Status::kPending; });
}

Request::Status Request::status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

void Request::wait(Deadline deadline) const {
  std::unique_lock lock(mutex_);
  if (!ended_.wait_for(lock, std::chrono::duration<double>(deadline.seconds_left()),
                       [&] { return status_ != Status::kPending; })) {
    throw Timeout("timed out waiting for an inference request");
  }
  if (status_ == Status::kNew)
    throw Error("the request was never accepted; see what submit() returned");
  if (status_ == Status::kLost) throw LostRequest("{}", cause_);
  if (status_ != Status::kDone) throw Error("the request did not finish: {}", cause_);
}

void Request::begin(ClientQueue& queue) {
  const std::scoped_lock lock(mutex_);
  if (status_ == Status::kPending)
    throw Error("the request is still pending; wait for it, or make another");
  status_ = Status::kPending;
  queue_ = &queue;
  times_ = {.submitted = monotonic_seconds()};
}

void Request::end(Status status, double now, std::string cause) {
  times_.ended = now;
  try {
    if (on_end_) on_end_(*this, status);
  } catch (const std::exception& error) {
    status = Status::kFailed;
    cause = fmt::format("its callback threw: {}", error.what());
  }
  // This notifies under the lock, since the owner may destroy the request as soon as it sees this.
  const std::scoped_lock lock(mutex_);
  status_ = status;
  cause_ = std::move(cause);
  ended_.notify_all();
}

}  // namespace hetbench::serving

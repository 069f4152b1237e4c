// Serves a real-time and a best-effort model on one device, a GPU if there is one.

#include <fmt/format.h>

#include <atomic>
#include <list>

#include <hetbench/inference.hpp>
#include <hetbench/reef.hpp>

using namespace hetbench;

int main() try {
  const Deadline deadline = Deadline::after(120);
  const auto device = gpu::survey_gpus().gpus.empty() ? gpu::open_host() : gpu::open_gpu(0);
  const reef::ServedModel camera(*device, reef::compile(dnn::load_model("small_vgg")), deadline);
  const reef::ServedModel archive(*device, reef::compile(dnn::load_model("small_bert")), deadline);

  reef::Server server(*device);
  reef::Client urgent = server.connect(camera, reef::Urgency::kRealTime);
  reef::Client patient = server.connect(archive, reef::Urgency::kBestEffort);

  // The best-effort client has a backlog of documents, which report back through a callback.
  std::atomic<int> documents = 0;
  std::list<reef::Request> backlog;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    reef::Request& request =
        backlog.emplace_back(archive, [&](reef::Request& /*own*/, reef::Request::Status status) {
          documents += status == reef::Request::Status::kDone ? 1 : 0;
        });
    for (std::size_t i = 0; i < archive.inputs().size(); ++i)
      request.set_input(i, reef::sample_input(archive.inputs()[i], seed));
    if (!patient.submit(request)) fmt::print("the queue was full\n");
  }

  // The real-time frames overtake that backlog.
  reef::Request frame(camera);
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    frame.set_input(0, reef::sample_input(camera.inputs()[0], seed));
    urgent.submit(frame);
    frame.wait(deadline);
    fmt::print("frame {} took {:.2f} ms, with {} documents done\n", seed,
               1e3 * (frame.times().ended - frame.times().submitted), documents.load());
  }
  for (const reef::Request& request : backlog) request.wait(deadline);
  fmt::print("{} documents, {} preemptions\n", documents.load(), server.stop().preemption.count());
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}

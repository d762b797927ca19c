// logits_probe OUT.safetensors MODEL JSON
// JSON is {"inputs": [[ids], ...]}, with "source" too for a model that has an encoder. Saves every input's logits.
#include "core/base/process.h"
#include "engine/tasks/dataset.h"
#include "engine/tasks/network_setup.h"
#include "engine/tasks/weight_files.h"
#include "engine/train/tensor_file.h"

int main(int argc, char** argv) {
  using namespace hone;
  return exit_status_of([&] {
    if (argc != 4) return 2;
    const BigJson request = parse_json(argv[3], "the request");
    const auto packed = [&](const char* key) {
      tasks::Packer packer;
      for (const BigJson& ids : request.value(key, BigJson::array())) {
        packer.add(ids.get<std::vector<int64_t>>());
        packer.end_example();
      }
      return packer.finish();
    };
    const auto folder = tasks::ModelFolder::open(argv[2]);
    const models::WeightSource weights = tasks::open_weights(folder.source);
    const auto made = tasks::make_model(folder, {data::Task::masked_lm}, &weights, /*keep_output=*/true, 0, {});
    const train::Evaluating evaluating(*made);
    const auto& model = dynamic_cast<const models::LanguageModel&>(*made);
    train::save_tensors(argv[1], {{"logits", model.logits(packed("inputs"), model.encode(packed("source")))}});
    return 0;
  });
}

// Runs requests through the loader that TensorFlow Serving uses, with XLA off as it is there.
// Each argument is a job: see `Job` in jobs.py.

#include <filesystem>
#include <fstream>
#include <iostream>

#include "tensorflow/cc/saved_model/loader.h"

namespace tensorflow {
void DisableXlaCompilation();  // Its header takes as long again to compile.
}

namespace fs = std::filesystem;
namespace tf = tensorflow;

void Check(const absl::Status& status) {
  if (!status.ok()) {
    std::cerr << status.message() << "\n";
    std::exit(1);
  }
}

void Run(const fs::path& job) {
  tf::SavedModelBundleLite bundle;
  Check(tf::LoadSavedModel({}, {}, job / "model", {"serve"}, &bundle));
  for (const auto& [name, signature] : bundle.GetSignatures()) {
    if (!fs::exists(job / name)) continue;
    std::vector<std::pair<std::string, tf::Tensor>> feeds;
    for (const auto& [key, info] : signature.inputs()) {
      std::ifstream file(job / name / (key + ".in"), std::ios::binary);
      tf::TensorProto proto;
      tf::Tensor tensor;
      if (!proto.ParseFromIstream(&file) || !tensor.FromProto(proto)) std::exit(2);
      feeds.emplace_back(info.name(), tensor);
    }
    std::vector<std::string> keys, fetches;
    for (const auto& [key, info] : signature.outputs()) {
      keys.push_back(key);
      fetches.push_back(info.name());
    }
    for (const char* turn : {".first", ".second"}) {
      std::vector<tf::Tensor> outputs;
      if (auto status = bundle.GetSession()->Run(feeds, fetches, {}, &outputs); !status.ok()) {
        std::ofstream(job / name / "error") << status.message();
      }
      for (size_t i = 0; i < outputs.size(); ++i) {
        tf::TensorProto proto;
        outputs[i].AsProtoField(&proto);
        std::ofstream file(job / name / (keys[i] + turn), std::ios::binary);
        proto.SerializeToOstream(&file);
      }
    }
  }
}

int main(int count, char** arguments) {
  tf::DisableXlaCompilation();
  for (int i = 1; i < count; ++i) Run(arguments[i]);
}

// Answers the benchmark's requests with ik_llama.cpp.

#include <llama.h>

#include "worker.hpp"

class IkLlama {
  public:
    IkLlama(const char *path, const json &settings) : capacity(settings.at("context")) {
        llama_log_set([](ggml_log_level, const char *, void *) {}, nullptr);
        llama_backend_init();
        llama_model_params model_settings = llama_model_default_params();
        model_settings.n_gpu_layers = 0;
        model_settings.repack_tensors = settings.at("repack");
        model_settings.use_mmap = false;
        model = llama_model_load_from_file(path, model_settings);
        if (!model) throw std::runtime_error(std::string("ik_llama.cpp cannot load ") + path);

        llama_context_params params = llama_context_default_params();
        params.n_threads = params.n_threads_batch = settings.at("threads");
        params.flash_attn = settings.at("attention") != "plain";
        if (settings.at("attention") == "flash with 8-bit keys") params.type_k = GGML_TYPE_Q8_0;
        params.n_ubatch = settings.at("ubatch");
        params.n_ctx = params.n_batch = capacity;
        params.n_seq_max = settings.at("sequences");
        context = llama_init_from_model(model, params);
        if (!context) throw std::runtime_error("ik_llama.cpp cannot make a context");
        batch = llama_batch_init(capacity, 0, 1);
    }

    int32_t vocabulary() const { return llama_n_vocab(model); }

    void forget() { llama_kv_cache_clear(context); }

    void share_prefix_with(int32_t sequence) { llama_kv_cache_seq_cp(context, 0, sequence, -1, -1); }

    // Returns the row of the last token.
    int32_t add(const Tokens &tokens, int32_t sequence, llama_pos position) {
        for (llama_token token : tokens) {
            if (batch.n_tokens == capacity) throw std::runtime_error("the request has too many tokens");
            const int32_t row = batch.n_tokens++;
            batch.token[row] = token;
            batch.pos[row] = position++;
            batch.n_seq_id[row] = 1;
            batch.seq_id[row][0] = sequence;
            batch.logits[row] = false;
        }
        return batch.n_tokens - 1;
    }

    void read(int32_t row) { batch.logits[row] = true; }

    void run() {
        if (int32_t status = llama_decode(context, batch)) {
            throw std::runtime_error("llama_decode returned " + std::to_string(status));
        }
        batch.n_tokens = 0;
    }

    const float *logits(int32_t row) { return llama_get_logits_ith(context, row); }

  private:
    int32_t capacity;
    // These last as long as the process.
    llama_model *model;
    llama_context *context;
    llama_batch batch;
};

int main(int count, char **arguments) { return serve<IkLlama>(count, arguments); }

"""Downloads a pretrained transformer, and writes its SavedModel and two folders of feeds.

    python examples/export_transformer.py distilbert/distilgpt2 distilgpt2/

It needs tensorflow, tf-keras and transformers 4, but not tflower. The text is Python's language
reference, which comes with Python. For Whisper, the program espeak-ng reads it aloud.
"""

import argparse
import re
import subprocess
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import tensorflow as tf
import transformers

TOKENS = 64
ESPEAK_RATE, WAV_HEADER = 22050, 44


def passages():
    """A few sentences each."""
    found = re.split(r"(?<=\.) ", " ".join(" ".join(topics.values()).split()))
    prose = [s for s in dict.fromkeys(found) if re.fullmatch(r"[A-Z][A-Za-z ,;()-]{60,260}\.", s)]
    joined = [" ".join(prose[start : start + 6]) for start in range(0, len(prose) - 6, 6)]
    return np.random.default_rng(0).permutation(joined).tolist()


def tokens(tokenizer, text):
    return np.int32([tokenizer(text, truncation=True, max_length=TOKENS)["input_ids"]])


def language_model(name, tokenizer):
    """The model, and a function from a passage to a feed and the tokens that follow each one."""

    def example(text):
        ids = tokens(tokenizer, text)
        return {"input_ids": ids}, ids[0, 1:]

    return transformers.TFAutoModelForCausalLM.from_pretrained(name), example


def translator(name, tokenizer):
    """The decoder is given the passage to say, as when T5 is trained to copy."""
    model = transformers.TFAutoModelForSeq2SeqLM.from_pretrained(name)

    def example(text):
        ids = tokens(tokenizer, text)
        said = np.insert(ids[:, :-1], 0, model.config.decoder_start_token_id, 1)
        return {"input_ids": ids, "decoder_input_ids": said}, said[0, 1:]

    return model, example


def transcriber(name, tokenizer):
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    tokenizer.set_prefix_tokens(language="en", task="transcribe")

    def example(text):
        ids = tokens(tokenizer, f" {text}")
        said = tokenizer.decode(ids[0], skip_special_tokens=True)
        wav = subprocess.check_output(["espeak-ng", "--stdout"], input=said.encode())
        sound = np.frombuffer(wav, "<i2", offset=WAV_HEADER) / 2**15
        times = np.arange(0, len(sound), ESPEAK_RATE / extractor.sampling_rate)
        sound = np.interp(times, np.arange(len(sound)), sound)
        features = extractor(sound, sampling_rate=extractor.sampling_rate)["input_features"]
        return {"input_features": np.float32(features), "decoder_input_ids": ids}, ids[0, 1:]

    return transformers.TFAutoModelForSpeechSeq2Seq.from_pretrained(name), example


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("name", help="on Hugging Face")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--feeds", type=int, default=32, help="for calibration")
    options = parser.parse_args()
    config = transformers.AutoConfig.from_pretrained(options.name)
    load = translator if config.is_encoder_decoder else language_model
    load = transcriber if config.model_type == "whisper" else load
    model, example = load(options.name, transformers.AutoTokenizer.from_pretrained(options.name))
    examples = (pair for pair in map(example, passages()) if len(pair[1]) == TOKENS - 1)

    answers = []
    for part, count in (("calibration", options.feeds), ("held_out", options.feeds // 2)):
        (options.folder / part).mkdir(parents=True, exist_ok=True)
        for index, (feed, following) in zip(range(count), examples, strict=False):
            np.savez(options.folder / part / f"{index:03}.npz", **feed)
            answers += [following] if part == "held_out" else []
    np.save(options.folder / "next_tokens.npy", answers)

    module = tf.Module()
    module.weights = list(model.variables)
    serve = tf.function(lambda **feed: {"logits": model(**feed, use_cache=False).logits})
    specs = {key: tf.TensorSpec(array.shape, array.dtype, key) for key, array in feed.items()}
    signature = serve.get_concrete_function(**specs)
    tf.saved_model.save(module, str(options.folder / "saved_model"), signatures=signature)


if __name__ == "__main__":
    main()

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

PEER := .venv-tensorflow
OLD := .venv-old-runtime
FLEX := .venv-flex
VULKAN := .venv-vulkan

.PHONY: demo test test-all lint bench clean

demo: $(INSTALLED)
	mkdir -p build
	$(BIN)/tflower convert examples/digits.keras -o build/small.tflite --quantize int8 \
		--calibration examples/digit_images
	$(BIN)/tflower inspect examples/digits
	$(BIN)/tflower convert examples/digits -o build/digits.tflite --verify-inputs examples/digits_inputs.npz
	$(BIN)/python examples/classify.py build/digits.tflite

test: $(INSTALLED)
	$(BIN)/pytest -q -n auto

test-all: $(INSTALLED) $(OLD)/installed $(FLEX)/installed $(VULKAN)/installed
	TFLOWER_SAMPLE=all TFLOWER_OLD_PYTHON=$(CURDIR)/$(OLD)/bin/python \
		TFLOWER_FLEX_PYTHON=$(CURDIR)/$(FLEX)/bin/python TFLOWER_VULKAN=$(CURDIR)/$(VULKAN) \
		$(BIN)/pytest -q -n auto

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED) build/models build/decoder
	$(BIN)/python benchmarks/conversion.py build/models/* --tensorflow-python $(PEER)/bin/python \
		--chart build/speed.svg
	$(BIN)/python benchmarks/jobs.py --int8 build/models/MobileNetV2 build/decoder/logits \
		--generate build/decoder/generate --tensorflow-python $(PEER)/bin/python

clean:
	rm -rf build .venv $(PEER) $(OLD) $(FLEX) $(VULKAN)

build/models: $(PEER)/installed benchmarks/build_keras_models.py
	$(PEER)/bin/python benchmarks/build_keras_models.py $@
	touch $@

build/decoder: $(PEER)/installed benchmarks/build_decoder.py
	$(PEER)/bin/python benchmarks/build_decoder.py $@
	touch $@

$(PEER)/installed:
	$(PYTHON) -m venv $(PEER)
	$(PEER)/bin/pip install --quiet --disable-pip-version-check 'tensorflow-cpu==2.22.*'
	touch $@

# Neither of these two has a wheel for a Python after 3.11.
$(OLD)/installed:
	micromamba create --quiet --yes --prefix $(CURDIR)/$(OLD) --channel conda-forge python=3.8 pip
	$(OLD)/bin/python -m pip install --quiet --disable-pip-version-check tflite-runtime==2.7.0
	touch $@

$(FLEX)/installed:
	micromamba create --quiet --yes --prefix $(CURDIR)/$(FLEX) --channel conda-forge python=3.11 pip
	$(FLEX)/bin/python -m pip install --quiet --disable-pip-version-check tensorflow-cpu==2.15.1
	touch $@

$(VULKAN)/installed:
	micromamba create --quiet --yes --prefix $(CURDIR)/$(VULKAN) --channel conda-forge \
		mesa-lavapipe libvulkan-loader
	touch $@

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

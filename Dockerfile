# coldframe for NVIDIA GPUs. CUDA comes from the `gpu` extra, and the driver from the host.
#   docker build -t coldframe .
#   docker run --rm --gpus=all --shm-size=1g -v "$PWD":/project coldframe doctor --train
FROM python:3.11-slim
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY pyproject.toml constraints.txt README.md /opt/coldframe/
COPY coldframe /opt/coldframe/coldframe
COPY configs /opt/coldframe/configs
RUN cd /opt/coldframe && pip install --no-cache-dir -c constraints.txt ".[gpu,export]"
# Converted data and downloaded weights outlive the container.
ENV COLDFRAME_CACHE=/project/.cache/coldframe HF_HOME=/project/.cache/huggingface
WORKDIR /project
ENTRYPOINT ["coldframe"]

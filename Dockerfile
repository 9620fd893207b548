FROM python:3.12-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -r /var/lib/apt/lists \
    && useradd --create-home skillcull \
    && install --directory --owner skillcull --mode 700 /data

COPY . /source
RUN pip install --no-cache-dir /source

USER skillcull
WORKDIR /data
ENV SKILLCULL_HOME=/data/home SKILLCULL_SKILLS=/skills HF_HOME=/data/models
VOLUME /data
EXPOSE 8765
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/healthz', timeout=3)"]
ENTRYPOINT ["skillcull"]
CMD ["serve", "--http", "--host", "0.0.0.0"]

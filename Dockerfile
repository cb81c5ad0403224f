FROM python:3.12-slim AS build
COPY . /source
RUN python -m venv /opt/agent-skills && /opt/agent-skills/bin/pip install --no-cache-dir /source

FROM python:3.12-slim
COPY --from=build /opt/agent-skills /opt/agent-skills
RUN useradd --create-home --uid 10001 skills && install -d -o skills -g skills -m 700 /data
ENV PATH=/opt/agent-skills/bin:$PATH \
    AGENT_SKILLS_HOME=/data \
    AGENT_SKILLS_LOG_FORMAT=json \
    HF_HOME=/data/models
USER skills
WORKDIR /data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["agent-skills"]
CMD ["serve", "--host", "0.0.0.0"]

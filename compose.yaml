# The heat example, as a job of three containers:
#
#   export WEFT_SECRET=$(openssl rand -hex 32)
#   docker compose up --build
#   docker compose cp rank0:/work/heat.png .

x-job: &job
  WEFT_ADDR: rank0:7400
  WEFT_SIZE: "3"
  WEFT_SECRET_FILE: /run/secrets/job

x-rank: &rank
  build: {context: ., target: runtime}
  command: [heat]
  init: true
  cap_drop: [ALL]
  secrets: [job]

services:
  rank0:
    <<: *rank
    environment: {<<: *job, WEFT_RANK: "0"}
  rank1:
    <<: *rank
    environment: {<<: *job, WEFT_RANK: "1"}
  rank2:
    <<: *rank
    environment: {<<: *job, WEFT_RANK: "2"}

# Traffic is not encrypted, so it stays among the three.
networks:
  default: {internal: true}

secrets:
  job: {environment: WEFT_SECRET}

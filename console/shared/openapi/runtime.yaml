# The runtime API's half of the OpenAPI document. Security and the error answer are added to each operation.
paths:
  /runtime/v1/tools:
    get:
      operationId: get_runtime_tools
      tags: [Lists]
      summary: List the agent's skills as tools
      description: Sorted by name. Send the `ETag` back in `If-None-Match` to get 304 while nothing has changed.
      parameters:
        - {name: format, in: query, schema: {$ref: "#/components/schemas/ToolFormat"}}
        - $ref: "#/components/parameters/User"
        - $ref: "#/components/parameters/Conversation"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200": {description: The tools., content: {application/json: {schema: {$ref: "#/components/schemas/ToolList"}}}}
        "304": {description: Nothing has changed.}
  /runtime/v1/tools/select:
    post:
      operationId: post_runtime_tools_select
      tags: [Lists]
      summary: Select the skills that suit a message
      description: Core skills, then the best matches, best first.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [message]
              examples: [{message: "Where is my order?", limit: 5}]
              properties:
                message: {type: string}
                limit: {type: integer, minimum: 1, maximum: 1000, description: "The agent's `skill_limit` by default."}
                format: {$ref: "#/components/schemas/ToolFormat"}
                groups: {type: array, items: {type: string}, description: Groups whose skills are pulled in.}
                tags: {type: array, items: {type: string}, description: Tags whose skills are pulled in.}
                max_tokens: {type: integer, minimum: 1, description: "A budget for the list, in estimated tokens."}
                user: &user {type: string, maxLength: 256, description: "The end user's id, or the header `X-User-Id`."}
                conversation: &conversation
                  {type: string, maxLength: 256, description: "The conversation's id, or the header `X-Conversation-Id`."}
      responses:
        "200": {description: The tools., content: {application/json: {schema: {$ref: "#/components/schemas/ToolList"}}}}
  /runtime/v1/config:
    get:
      operationId: get_runtime_config
      tags: [Lists]
      summary: Describe each offered skill
      description: Its version, label, definition as the model sees it, kind, timeout, confirmation policy, and whether it is client-run.
      parameters:
        - $ref: "#/components/parameters/User"
        - $ref: "#/components/parameters/Conversation"
        - $ref: "#/components/parameters/IfNoneMatch"
      responses:
        "200":
          description: The skills.
          content:
            application/json:
              schema:
                type: object
                required: [agent, skills]
                properties: {agent: {type: string}, skills: {type: array, items: {type: object}}}
        "304": {description: Nothing has changed.}
  /runtime/v1/calls:
    post:
      operationId: post_runtime_calls
      tags: [Calling]
      summary: Check, run and log one call
      description: A rejection or a failure is HTTP 200 too, because the model should read it.
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [skill]
              additionalProperties: false
              examples: [{skill: order_query, arguments: {order_id: A1001}, user: u1}]
              properties:
                skill: {type: string}
                arguments: {type: [string, object, "null"], description: "The model's text as it came, or an object."}
                id: {type: string, maxLength: 256, description: The model's id for the call. It is never a key.}
                user: *user
                conversation: *conversation
                context: &context {type: object, description: "From the application, for `bind` and CEL."}
                message: &message {type: string, description: What the user said. Routing and test cases learn from it.}
      responses:
        "200": &call
          {description: The call., content: {application/json: {schema: {$ref: "#/components/schemas/RuntimeCall"}}}}
  /runtime/v1/calls/batch:
    post:
      operationId: post_runtime_calls_batch
      tags: [Calling]
      summary: Run a model's parallel calls
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [tool_calls]
              additionalProperties: false
              examples: [{tool_calls: [{id: call_1, type: function, function: {name: order_query, arguments: "{}"}}]}]
              properties:
                tool_calls: {type: array, items: {type: object}, description: "As OpenAI, Anthropic or Gemini gave them. Text, thoughts and the provider's own tools are passed over."}
                user: *user
                conversation: *conversation
                context: *context
                message: *message
      responses:
        "200":
          description: The calls, in the order of the request.
          content:
            application/json:
              schema:
                type: object
                required: [calls, messages]
                properties:
                  calls: {type: array, items: {$ref: "#/components/schemas/RuntimeCall"}}
                  messages: {type: array, items: {type: object}, description: "Ready to append, in the provider's form."}
  /runtime/v1/calls/{call_id}:
    get:
      operationId: get_runtime_calls_call_id
      tags: [Calling]
      summary: Look up one of the agent's calls
      description: With a `user` or `conversation` other than the call's, in the query or a header, the answer is 404.
      parameters: &call_id [{name: call_id, in: path, required: true, schema: {type: string}}]
      responses: {"200": *call}
  /runtime/v1/calls/{call_id}/confirm:
    post:
      operationId: post_runtime_calls_call_id_confirm
      tags: [Calling]
      summary: Relay the user's answer to a held call
      description: An approved call runs before the answer is sent. A call that an operator must confirm is refused.
      parameters: *call_id
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [approve]
              properties:
                approve: {type: boolean}
                user: {type: string, description: "The call's user, if it had one."}
      responses: {"200": *call}
  /runtime/v1/calls/{call_id}/result:
    post:
      operationId: post_runtime_calls_call_id_result
      tags: [Calling]
      summary: Report what a client-run call gave
      parameters: *call_id
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              examples: [{result: {temperature: 21}}]
              properties:
                result: {description: Any JSON. The answer holds it as the model should see it.}
                error: {description: "In place of a result: a message, or an object with `code`, `message` and `action`."}
      responses: {"200": *call}
  /runtime/v1/conversations/{conversation}/skills:
    post:
      operationId: post_runtime_conversations_skills
      tags: [Conversations]
      summary: Offer a temporary skill in one conversation
      description: The body is a client-run definition. It cannot take the name of a stored skill.
      parameters: [{name: conversation, in: path, required: true, schema: {type: string, maxLength: 256}}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name, description]
              examples: [{name: read_attachment, description: Reads the attached file., ttl_s: 600}]
              properties:
                name: {type: string, pattern: "^[A-Za-z_][A-Za-z0-9_-]{0,63}$"}
                description: {type: string}
                parameters: {type: object}
                ttl_s: {type: integer, minimum: 1, description: How long it is offered.}
      responses:
        "201":
          description: The skill is offered.
          content:
            application/json:
              schema:
                type: object
                properties:
                  {name: {type: string}, conversation: {type: string}, expires_at: {type: string, format: date-time}}
  /runtime/v1/chat/completions:
    post:
      operationId: post_runtime_chat_completions
      tags: [Conversations]
      summary: Chat, with the agent's skills
      description: OpenAI's chat request and answer. The model and the system prompt are set on the agent.
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [messages]
              examples: [{messages: [{role: user, content: "Where is order A1001?"}], user: u1}]
              properties:
                messages: {type: array, items: {type: object}}
                stream: {type: boolean, default: false}
                user: *user
                conversation: *conversation
                context: *context
      responses:
        "200":
          description: A chat completion, or a stream of its chunks.
          content:
            application/json:
              schema:
                type: object
                properties:
                  choices: {type: array, items: {type: object}}
                  calls: {description: The calls that were made on the way.}
                  pending: {description: The calls that wait for a confirmation.}
            text/event-stream: {schema: {type: string}}
  /runtime/v1/models:
    get:
      operationId: get_runtime_models
      tags: [Conversations]
      summary: List the agent as a model, for chat applications
      responses:
        "200":
          description: OpenAI's list of models.
          content: {application/json: {schema: {type: object, properties: {data: {type: array, items: {type: object}}}}}}

components:
  parameters:
    User: {name: user, in: query, schema: *user}
    Conversation: {name: conversation, in: query, schema: *conversation}
    IfNoneMatch: {name: If-None-Match, in: header, schema: {type: string}, description: The ETag of the last list.}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      schema: {type: string}
      description: Kept for 7 days. A repeat gets the call's present state, 409 while it runs, or 422 if it differs.
  responses:
    Failure:
      description: The request was refused.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Error:
      type: object
      required: [code, message, action]
      properties:
        code: {type: string}
        message: {type: string}
        action: {type: string, description: What to do about it.}
        url: {type: string, description: "In a call, a page that the user must open first."}
        fields: {type: [object, array], description: "Messages by field; in a call, the names of the fields at fault."}
    ToolFormat: {enum: [openai, responses, anthropic, gemini, mcp, prompt], default: openai}
    ToolList:
      type: object
      required: [versions]
      properties:
        tools: {type: array, items: {type: object}, description: In the provider's form.}
        prompt: {type: string, description: "In place of `tools`, for the format `prompt`."}
        versions: {type: object, additionalProperties: {type: [integer, "null"]}, description: Each skill's version.}
        ranker: {enum: [keyword, hybrid], description: Only in a selection.}
    RuntimeCall:
      type: object
      required: [call_id, id, skill, version, status, result, truncated, notes, error]
      properties:
        call_id: {type: string}
        id: {type: [string, "null"], description: The model's id for the call.}
        skill: {type: string}
        version: {type: [integer, "null"]}
        status: {enum: [ok, rejected, needs_input, awaiting_confirmation, declined, ready, running, failed, unknown]}
        result: {description: The result as the model should see it.}
        truncated: {type: boolean}
        notes: {type: array, items: {type: string}, description: For the model.}
        error: {anyOf: [{$ref: "#/components/schemas/Error"}, {type: "null"}]}
        arguments: {type: [object, "null"], description: "When `ready` or held: what is to run."}
        confirmation: {type: [object, "null"], description: "When held: `message`, `confirm_by` and the `call_id` to confirm."}

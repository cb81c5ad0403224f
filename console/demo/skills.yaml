# The demo's skills, as the management API takes them. The Python ones are folders in skills/.

- name: order_query
  title: 订单查询 Order query
  description: >-
    当用户询问自己某个订单的状态、金额或商品时，用于查询该订单。
    Use when the customer asks about the status, amount or items of one of their orders.
  group: orders
  core: true
  tags: [订单, order]
  examples: [我的订单 SO-1001 现在什么状态？, "What did I buy in order SO-2001?"]
  allowlist: &everyone [default_agent, customer_service_agent]
  parameters: &one_order
    type: object
    properties:
      order_id: &order_id
        type: string
        pattern: ^SO-[0-9]{4}$
        examples: [SO-1001]
        description: 订单号，SO- 加四位数字，如 SO-1001。The order number, such as SO-1001.
      customer_id: &customer_id
        type: string
        description: The signed-in customer, such as C1001.
    required: [order_id, customer_id]
  bind: &own_orders {customer_id: user}
  ask_user: [order_id]
  returns:
    type: object
    properties:
      order_id: {type: string}
      status: {type: string}
      amount: {type: number}
      items: {type: array, items: {type: object}}
  output_fields: [order_id, status, amount, items.name, items.qty]
  executor: {type: http, connection: demo_shop, method: GET, path: "/orders/{order_id}"}

- name: warehouse_inventory
  title: 仓库库存 Warehouse inventory
  description: >-
    当用户询问某个商品是否有货时，用于查询一个仓库里该商品的库存。
    Use when the user asks whether a product is in stock at a warehouse.
  group: inventory
  tags: [库存, stock]
  examples: [华东仓的降噪耳机还有货吗？, "How many keyboards are left in warehouse 1002?"]
  allowlist: *everyone
  parameters:
    type: object
    properties:
      warehouse_id:
        type: string
        pattern: ^[0-9]{4}$
        examples: ["1001"]
        description: 仓库编号，四位数字，如 1001。Four digits; 1001 is 华东, 1002 华南, 1003 华北.
      sku_code:
        type: string
        pattern: ^[0-9]{13}$
        examples: ["2000000000015"]
        description: 商品条码，13 位数字，如 2000000000015。The product's barcode.
    required: [warehouse_id, sku_code]
  output_fields: [wh, nm, st]
  output_labels: {wh: 仓库, nm: 商品, st: 库存数量（件）}
  executor:
    type: http
    connection: demo_shop
    method: GET
    path: /warehouses/{warehouse_id}/stock/{sku_code}

- name: logistics_track
  title: 物流轨迹 Parcel tracking
  description: >-
    当用户想知道包裹到哪了、什么时候送到时，用于查询物流轨迹。
    Use when the customer asks where a parcel is or when it will arrive.
  group: orders
  tags: [物流, 快递, delivery]
  examples: [我的快递到哪了？, "Where is my parcel?"]
  allowlist: *everyone
  parameters: *one_order
  bind: *own_orders
  returns:
    type: object
    properties:
      order_id: {type: string}
      track_status: {type: string, enum: &track_statuses [not_shipped, in_transit, delivered, lost]}
      track_list: {type: array, items: {type: string}}
  output_fields: [order_id, track_status, track_list]
  timeout_s: 3
  fallback_message: 物流信息更新较慢，请稍后再查。Tracking is slow right now; try again shortly.
  executor: {type: http, connection: demo_shop, method: GET, path: "/orders/{order_id}/tracking"}

- name: refund_rule_engine
  title: 退款规则 Refund rules
  description: >-
    当已经知道物流状态、需要算出可退金额时，用于套用退款规则。
    Use when the tracking status is known, to work out the refundable amount.
  group: after_sales
  tags: [退款, refund]
  allowlist: *everyone
  parameters:
    type: object
    properties:
      order_id: *order_id
      customer_id: *customer_id
      track_status:
        type: string
        enum: *track_statuses
        description: logistics_track 返回的物流状态。The status from logistics_track, such as lost.
    required: [order_id, customer_id, track_status]
  bind: *own_orders
  returns: &quote
    type: object
    properties:
      order_id: {type: string}
      refundable: {type: number}
      rule: {type: string}
  executor:
    {type: http, connection: demo_shop, method: GET, path: "/orders/{order_id}/refund-quote"}

- name: after_sales_refund_assess
  title: 售后判责 Refund assessment
  description: >-
    当用户问一个订单能不能退、能退多少时，用于查订单、查物流并给出可退金额。
    Use when the customer asks whether an order can be refunded, and for how much.
  group: after_sales
  tags: [售后, 退款, refund]
  examples: [这个订单能退多少钱？, "Can I get my money back for SO-1001?"]
  allowlist: *everyone
  parameters:
    type: object
    properties: {order_id: *order_id}
    required: [order_id]
  returns: *quote
  executor:
    type: workflow
    steps:
      - skill: order_query
        output_mapping: {order_id: order_id}
      - skill: logistics_track
        input_mapping: {order_id: order_id}
        output_mapping: {track_status: status}
      - skill: refund_rule_engine
        input_mapping: {order_id: order_id, track_status: status}

- name: refund_create
  title: 发起退款 Issue a refund
  description: >-
    当用户确认要退款时，用于把钱退回原支付方式。
    Use when the customer has decided on a refund, to pay the money back.
  group: after_sales
  tags: [退款, refund]
  examples: [那就帮我退了吧, "Please refund it."]
  allowlist: [customer_service_agent]
  parameters:
    type: object
    properties:
      order_id: *order_id
      customer_id: *customer_id
      amount:
        type: number
        exclusiveMinimum: 0
        description: 退款金额，单位元，如 89。The amount in yuan.
      reason:
        type: string
        enum: [damaged, lost, changed_mind, other]
        description: 退款原因，如 damaged。Why the customer wants a refund.
      note:
        type: string
        description: 用户的补充说明，如“外壳有裂纹”。The customer's own words.
    required: [order_id, customer_id, amount, reason]
  bind: *own_orders
  requires: [order_query]
  rules:
    - check: args.reason != "other" || has(args.note)
      message: 原因为 other 时请填写 note。Add a note when the reason is "other".
  confirmation_policy: on_risk
  risk: args.amount > 200
  confirm_by: operator
  confirmation_message: 为订单 {order_id} 退款 ¥{amount}？
  timeout_s: 3
  executor: {type: http, connection: demo_shop, method: POST, path: "/orders/{order_id}/refunds"}

- name: expense_create
  title: 创建报销单 File an expense
  description: >-
    当员工要报销一笔费用时，用于提交报销单；类型、金额和部门必须由员工说明。
    Use when an employee wants to claim an expense. Never guess the type, amount or department.
  group: office
  tags: [报销, expense]
  examples: [帮我报销上周的差旅费, "I need to claim a taxi ride."]
  allowlist: [default_agent]
  parameters:
    type: object
    properties:
      expense_type:
        type: string
        enum: [travel, meals, supplies]
        description: 报销类型，如 travel。The kind of expense.
      amount:
        type: number
        exclusiveMinimum: 0
        description: 金额，单位元，如 1280。The amount in yuan.
      department:
        type: string
        description: 所属部门，如“销售部”。The department that pays.
      start_date:
        type: string
        format: date
        description: 开始日期，不晚于结束日期，如 2026-03-02。The first day.
      end_date:
        type: string
        format: date
        description: 结束日期，不早于开始日期，如 2026-03-04。The last day.
      bank_account:
        type: string
        description: 收款账号，只含数字，如 0000111122223333。Only if not the usual account.
    required: [expense_type, amount, department]
  ask_user: [expense_type, amount, department]
  rules:
    - check: "!has(args.start_date) || !has(args.end_date) || args.start_date <= args.end_date"
      message: 开始日期不能晚于结束日期。The start date must not be after the end date.
  sensitive: [bank_account]
  confirmation_policy: always
  confirmation_message: 为{department}提交 ¥{amount} 的报销单（{expense_type}）？
  executor: {type: http, connection: demo_shop, method: POST, path: /expenses}

- name: open_order_page
  title: 打开订单页 Open the order page
  description: >-
    当用户想亲自查看或修改订单时，用于在用户的应用里打开订单页面。
    Use when the customer wants to see an order on screen, to open it in their app.
  group: orders
  tags: [页面, screen]
  allowlist: [customer_service_agent]
  parameters:
    type: object
    properties: {order_id: *order_id}
    required: [order_id]
  executor: {type: client}

- name: contract_extract_terms
  title: 提取合同要点 Extract contract terms
  description: >-
    当用户给出一份合同并想知道要点时，用于提取签约方、金额、期限和付款方式。
    Use when the user gives a contract and wants its parties, amount, term and payment terms.
  kind: reasoning
  group: contracts
  tags: [合同, contract]
  allowlist: [default_agent]
  parameters: &one_contract
    type: object
    properties:
      contract:
        type: string
        minLength: 1
        description: 合同全文，如“甲方……乙方……”。The contract's full text.
    required: [contract]
  executor:
    type: prompt
    connection: demo_model
    template: |
      Extract the key terms of the contract below, in its own language.
      Use null for anything that it does not state.

      {contract}
    output_schema:
      type: object
      properties:
        parties: {type: array, items: {type: string}}
        amount: {type: [string, "null"]}
        term: {type: [string, "null"]}
        payment_terms: {type: [string, "null"]}
      required: [parties, amount, term, payment_terms]

- name: contract_compare
  title: 比对合同 Compare two contracts
  description: >-
    当用户想知道合同的两个版本有什么不同时，用于逐条列出改动。
    Use when the user wants to know what changed between two versions of a contract.
  kind: reasoning
  group: contracts
  tags: [合同, 比对, contract]
  allowlist: [default_agent]
  parameters:
    type: object
    properties:
      earlier:
        type: string
        minLength: 1
        description: 旧版合同全文，如“30 天内付款……”。The text before the changes.
      later:
        type: string
        minLength: 1
        description: 修改后的文本，如“90 天内付款……”。The revised version, in full.
    required: [earlier, later]
  executor:
    type: prompt
    connection: demo_model
    template: |
      List every clause whose meaning differs between these two versions of a contract.
      Answer in the contract's language.

      Earlier version:
      {earlier}

      Later version:
      {later}
    output_schema:
      type: object
      properties:
        changes:
          type: array
          items:
            type: object
            properties: {clause: {type: string}, before: {type: string}, after: {type: string}}
            required: [clause, before, after]
      required: [changes]

- name: contract_flag_risks
  title: 识别风险条款 Flag risky clauses
  description: >-
    当用户问一份合同能不能签、有没有坑时，用于找出风险条款并说明原因。
    Use when the user asks whether a contract is safe to sign, to flag its risky clauses.
  kind: reasoning
  group: contracts
  tags: [合同, 风险, risk]
  allowlist: [default_agent]
  parameters: *one_contract
  executor:
    type: prompt
    connection: demo_model
    template: |
      Find the risky clauses in the contract below, such as unlimited liability, automatic
      renewal, one-sided termination or unusual penalties. Quote each, and explain the risk
      in the contract's language. Give an empty list if there are none.

      {contract}
    output_schema:
      type: object
      properties:
        risks:
          type: array
          items:
            type: object
            properties:
              clause: {type: string}
              level: {type: string, enum: [low, medium, high]}
              reason: {type: string}
            required: [clause, level, reason]
      required: [risks]

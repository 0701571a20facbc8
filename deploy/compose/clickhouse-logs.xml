<!-- By default ClickHouse logs every statement at level trace, to files and to tables that it
     keeps for ever. Those soon outgrow the observer's own data. -->
<clickhouse>
    <logger>
        <level>warning</level>
        <size>20M</size>
        <count>3</count>
    </logger>
    <query_log>
        <ttl>event_date + INTERVAL 2 DAY DELETE</ttl>
    </query_log>
    <asynchronous_insert_log remove="1"/>
    <asynchronous_metric_log remove="1"/>
    <background_schedule_pool_log remove="1"/>
    <error_log remove="1"/>
    <metric_log remove="1"/>
    <opentelemetry_span_log remove="1"/>
    <part_log remove="1"/>
    <processors_profile_log remove="1"/>
    <query_metric_log remove="1"/>
    <query_thread_log remove="1"/>
    <query_views_log remove="1"/>
    <text_log remove="1"/>
    <trace_log remove="1"/>
</clickhouse>

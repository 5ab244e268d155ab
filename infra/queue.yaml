AWSTemplateFormatVersion: "2010-09-09"
Description: One of Twinstep's queues, with its dead-letter queue, its consumer and its alarms.

Parameters:
  Name: {Type: String}
  Consumer: {Description: The function that consumes it., Type: String}
  Concurrency: {Description: The most invocations at once., Type: Number, Default: 50}
  AlarmTopic: {Type: String}
  AlarmAgeSeconds: {Description: How long a message may wait., Type: Number, Default: 900}
  Topic: {Description: Only for a subscriber's queue., Type: String, Default: ""}
  FilterPolicy: {Description: Only for a subscriber's queue., Type: String, Default: "{}"}

Conditions:
  # The emulator gives a mapping any parameter as text, and the mapping then takes no message.
  AsUsual: !Equals [!Ref Concurrency, "50"]
  Subscribes: !Not [!Equals [!Ref Topic, ""]]

# ARNs are spelt out, since the emulator forgets a queue's attributes when it updates this stack.
Resources:
  Queue:
    Type: AWS::SQS::Queue
    DependsOn: DeadLetters
    Properties:
      QueueName: !Ref Name
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
      VisibilityTimeout: 180
      RedrivePolicy:
        deadLetterTargetArn: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${Name}-dead
        maxReceiveCount: 20

  DeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${Name}-dead
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true
      VisibilityTimeout: 180

  Mapping:
    Type: AWS::Lambda::EventSourceMapping
    DependsOn: Queue
    Properties:
      EventSourceArn: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${Name}
      FunctionName: !Ref Consumer
      BatchSize: 10
      MaximumBatchingWindowInSeconds: 0 # Any window can add 20 s to a rescue on a quiet queue.
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig: {MaximumConcurrency: !If [AsUsual, 50, !Ref Concurrency]}

  TopicMaySend:
    Type: AWS::SQS::QueuePolicy
    Condition: Subscribes
    Properties:
      Queues: [!Ref Queue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: sns.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${Name}
            Condition: {ArnEquals: {"aws:SourceArn": !Ref Topic}}

  Subscription:
    Type: AWS::SNS::Subscription
    Condition: Subscribes
    DependsOn: TopicMaySend
    Properties:
      TopicArn: !Ref Topic
      Protocol: sqs
      Endpoint: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:${Name}
      RawMessageDelivery: true
      FilterPolicy: !Ref FilterPolicy

  DeadLetterAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub ${Name} has dead letters.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !Sub "${Name}-dead"}]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  AgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub ${Name} is falling behind.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !Ref Name}]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref AlarmAgeSeconds
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
